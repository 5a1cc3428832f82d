// Host opens the plugin named by its argument, and hands it functions of its own.
package main

import (
	"os"
	"plugin"
)

func main() {
	p, err := plugin.Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	run, err := p.Lookup("Run")
	if err != nil {
		panic(err)
	}
	calls, args := 0, len(os.Args)
	run.(func(plain, fixed, counter func() int))(
		func() int { return 1 },
		func() int { return args },
		func() int { calls++; return calls },
	)
}
