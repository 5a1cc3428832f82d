// Package node is the backend of a pool whose workers are those of other machines, and the
// server that offers a pool to such clients.
//
// A client has one gRPC stream to each node (link.go), which carries records. It starts with
// Hello and Ready, which give each side's version and timeout.
//
// A node lends its workers to clients (lender.go). A client that has tasks in its queue sends
// want, and the node answers with grant when it has set workers aside. Only then does the
// client take tasks from its queue, so work follows free capacity, and a node that is frozen
// gets none. The client goes on using those workers, with short tasks sent ahead, until its
// queue is empty or the node asks it to yield one to another client.
//
// The client's side is client.go, and the node's is server.go and session.go.
package node

import (
	"fmt"

	"github.com/cloister-go/cloister/internal/transport"
)

// version changes whenever the records, or the encoding of values, do. It is the Number of
// Hello and Ready.
const version = 2

// The records that only nodes use. None has a body.
const (
	want     = transport.FirstOwnKind + iota // client: I have tasks for Number more workers
	grant                                    // node: Number more are yours; the answer to want
	yield                                    // node: give one back
	release                                  // client: Number of them are not mine any more
	recall                                   // client: decline the tasks that have not started
	capacity                                 // node: I have Number workers now
)

// maxWorkers bounds what a peer may say about workers.
const maxWorkers = 1 << 16

func count(h transport.Header) int { return int(min(h.Number, maxWorkers)) }

func versionError(client, node uint64) error {
	return fmt.Errorf("the client speaks version %d of the protocol and the node version %d; deploy the same Cloister on both sides", client, node)
}
