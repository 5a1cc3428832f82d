package main

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// memoryInUse returns the bytes in heap objects, dead ones included, and in stacks.
func memoryInUse() float64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

// liveMemory is memoryInUse after the garbage has been collected, and the pools emptied.
func liveMemory() float64 {
	runtime.GC()
	runtime.GC()
	return memoryInUse()
}

// watchMemory follows memoryInUse until stop is called, which returns its highest rise.
func watchMemory() (stop func() float64) {
	base, peak := memoryInUse(), make(chan float64)
	go func() {
		highest, ticker := base, time.NewTicker(2*time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				highest = max(highest, memoryInUse())
			case peak <- highest:
				return
			}
		}
	}()
	return func() float64 { return max(<-peak, memoryInUse()) - base }
}
