// The memory of goroutines that wait on a channel.
package main

import (
	"sync"
	"sync/atomic"

	"bench/harness"
)

func main() {
	count := harness.Start()
	release := make(chan struct{})
	var started, finished sync.WaitGroup
	var woken atomic.Int64
	started.Add(count)
	finished.Add(count)
	before := harness.Memory()
	for range count {
		go func() {
			started.Done()
			<-release
			woken.Add(1)
			finished.Done()
		}()
	}
	started.Wait()
	harness.ReportMemory(before, count)
	harness.Check(woken.Load() == 0, "some did not park")
	close(release)
	finished.Wait()
}
