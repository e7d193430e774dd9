// Goroutines read a counter under a read-write lock, and now and then increment it.
package main

import (
	"sync"
	"time"

	"bench/harness"
)

const (
	goroutines = 100
	period     = 16
)

func main() {
	each := harness.Share(harness.Start(), goroutines)
	var shared struct {
		sync.RWMutex
		counter int
	}
	start := time.Now()
	harness.RunGoroutines(goroutines, func() int {
		seen := 0
		for i := range each {
			if i%period != 0 {
				shared.RLock()
				harness.Check(shared.counter >= seen, "the counter went back")
				shared.RUnlock()
			} else {
				shared.Lock()
				shared.counter++
				seen = shared.counter
				shared.Unlock()
			}
		}
		return 0
	})
	harness.ReportTime("time", start, goroutines*each)
	harness.Check(shared.counter == goroutines*harness.Share(each, period), "wrong count")
}
