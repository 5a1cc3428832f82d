//go:build large

package main

import (
	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/remote"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa/ssautil"
	"google.golang.org/grpc"
)

func init() {
	linked = append(linked, actor.NewActorSystem, remote.NewRemote, grpc.NewServer, grpc.NewClient,
		packages.Load, ssautil.AllPackages)
}
