// Goroutines increment one counter under a mutex.
package main

import (
	"sync"
	"time"

	"bench/harness"
)

const goroutines = 100

func main() {
	each := harness.Share(harness.Start(), goroutines)
	var shared struct {
		sync.Mutex
		counter int
	}
	start := time.Now()
	harness.RunGoroutines(goroutines, func() int {
		for range each {
			shared.Lock()
			shared.counter++
			shared.Unlock()
		}
		return 0
	})
	harness.ReportTime("time", start, goroutines*each)
	harness.Check(shared.counter == goroutines*each, "wrong count")
}
