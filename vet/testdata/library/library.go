package library

import (
	"database/sql"
	"os"

	"github.com/cloister-go/cloister/transfer"
	"github.com/cloister-go/cloister/vet/testdata/store"
)

func send(db *sql.DB) {
	transfer.Copy(db) // main may call ShareType
	transfer.Copy(store.Feed{Updates: make(chan int)})
	transfer.Copy(os.Stdin) // want `an open file`
}
