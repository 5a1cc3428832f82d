package wire

import (
	"cmp"
	"reflect"
	"strings"
	"unsafe"

	"github.com/cloister-go/cloister/internal/value/layout"
	"github.com/cloister-go/cloister/internal/value/rules"
)

// An Exporter lets an *actor.Ref or an *actor.Reply cross, as a name of its choosing.
type Exporter interface {
	// Export returns the name of a handle that is not nil. It may be asked more than once.
	Export(handle any) ([]byte, error)
}

// An Importer is the other side of an Exporter.
type Importer interface {
	// Import returns the value of type t that has the name, which may come from anyone.
	Import(t reflect.Type, name []byte) (any, error)
}

var actorPackage = strings.TrimSuffix(reflect.TypeFor[Format]().PkgPath(), "internal/value/wire") + "actor"

// isActorHandle reports whether t is an *actor.Ref or an *actor.Reply.
func isActorHandle(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer || t.Name() != "" || t.Elem().PkgPath() != actorPackage {
		return false
	}
	name, _, _ := strings.Cut(t.Elem().Name(), "[")
	return name == "Ref" || name == "Reply"
}

var localReply = rules.Reason{
	Why:     "it can go to another actor, but to another process only in a cluster",
	Instead: "keep it on this side, and complete it with the task's result",
}

// handleCodec returns the codec of such a type. Without an Exporter it refuses for the
// given reason, which may be nil.
func handleCodec(reason *rules.Reason) *wireCodec {
	refusal := zeroOnly(cmp.Or(reason, &localReply))
	return &wireCodec{
		put: func(e *encoder, t *wireType, src unsafe.Pointer) {
			if e.format.Exporter == nil || layout.Load(src) == nil {
				refusal.put(e, t, src)
				return
			}
			name, err := e.format.Exporter.Export(t.Box(layout.Load(src)))
			if err != nil {
				e.Refuse(t.Go, &rules.Reason{Why: err.Error(), Instead: "leave it out"})
			}
			e.count(len(name))
			e.buf = append(e.buf, name...)
		},
		get: func(d *decoder, t *wireType, dst unsafe.Pointer) {
			if d.importer == nil {
				refusal.get(d, t, dst)
			} else if name := d.bytes(); len(name) > 0 {
				d.spend(t.Go.Elem().Size())
				handle, err := d.importer.Import(t.Go, name)
				if err != nil {
					undecodable("a %v: %v", t.Go, err)
				}
				reflect.NewAt(t.Go, dst).Elem().Set(reflect.ValueOf(handle))
			}
		},
	}
}
