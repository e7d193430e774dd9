// 10,000 goroutines receive from one silent channel, with timeouts of up to 1 ms that all pass.
package main

import (
	"time"

	"bench/harness"
)

const goroutines = 10000

func main() {
	each := harness.Share(harness.Start(), goroutines)
	silent := make(chan int, 1)
	start := time.Now()
	timeouts := harness.RunGoroutines(goroutines, func() (count int) {
		timer := time.NewTimer(time.Hour)
		for range each {
			timer.Reset(time.Since(start) % 1000 * 1000)
			select {
			case <-silent:
			case <-timer.C:
				count++
			}
		}
		return count
	})
	harness.ReportTime("time", start, timeouts)
	harness.Check(timeouts == goroutines*each, "wrong count")
}
