//go:build !linux

package main

import "log"

func main() { log.Fatal("workdirs: only Linux gives a thread a working directory of its own") }
