package main

import "fmt"
import "github.com/cloister-go/cloister/threadpool"

func single(p *threadpool.Pool) {
	n := new(7)
	fmt.Println(threadpool.Map(background, p, []int{0}, func(anyContext, int) (int, error) { return *n, nil })) // want `only reads`
}
