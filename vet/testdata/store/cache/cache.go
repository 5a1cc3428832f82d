package cache

import "github.com/cloister-go/cloister/transfer"

var entries = map[string]int{}

func Put(key string) { entries[key]++ }

// A Feed is shared two imports away from the code that sends it.
type Feed struct{ Updates chan int }

func init() { transfer.ShareType[Feed]() }
