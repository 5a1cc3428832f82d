package main

import (
	"errors"
	"net/url"
	"os"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
)

// startEtcd runs a throwaway etcd in this process, on free ports of the loopback interface.
// stop is for a process that is about to exit.
func startEtcd() (endpoint string, stop func(), err error) {
	cfg := embed.NewConfig()
	if cfg.Dir, err = os.MkdirTemp("", "etcd"); err != nil {
		return "", nil, err
	}
	loopback := []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls = loopback, loopback
	cfg.ListenPeerUrls, cfg.AdvertisePeerUrls = loopback, loopback
	cfg.InitialCluster, cfg.EnableGRPCGateway, cfg.LogLevel = cfg.InitialClusterFromName(cfg.Name), false, "fatal"

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return "", nil, errors.Join(err, os.RemoveAll(cfg.Dir))
	}
	stop = func() {
		server.Server.Stop()      // Close would wait seconds for clients, which the providers never close
		_ = os.RemoveAll(cfg.Dir) // it is among the temporary files
	}
	select {
	case <-server.Server.ReadyNotify():
		return server.Clients[0].Addr().String(), stop, nil
	case <-time.After(time.Minute):
		stop()
		return "", nil, errors.New("the embedded etcd did not start")
	}
}
