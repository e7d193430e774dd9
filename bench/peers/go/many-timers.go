// 10,000 goroutines sleep again and again for up to 1 ms.
package main

import (
	"time"

	"bench/harness"
)

const goroutines = 10000

func main() {
	each := harness.Share(harness.Start(), goroutines)
	start := time.Now()
	sleeps := harness.RunGoroutines(goroutines, func() int {
		for range each {
			now := time.Since(start)
			pause := now % 1000 * 1000
			time.Sleep(pause)
			harness.Check(time.Since(start) >= now+pause, "woke early")
		}
		return each
	})
	harness.ReportTime("time", start, sleeps)
	harness.Check(sleeps == goroutines*each, "wrong count")
}
