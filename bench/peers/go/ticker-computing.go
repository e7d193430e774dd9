// How late a ticker of 1 ms is while every worker computes.
package main

import (
	"runtime"
	"sync/atomic"
	"time"

	"bench/harness"
)

func main() {
	samples := make([]time.Duration, harness.Start())
	var done atomic.Bool
	for range runtime.GOMAXPROCS(0) {
		go func() {
			for !done.Load() {
			}
		}()
	}
	for i := range samples {
		due := time.Now().Add(time.Millisecond)
		time.Sleep(time.Until(due))
		samples[i] = time.Since(due)
		harness.Check(samples[i] >= 0, "woke early")
	}
	done.Store(true)
	harness.ReportLatency(samples)
}
