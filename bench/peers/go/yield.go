// Goroutines yield to one another.
package main

import (
	"runtime"
	"time"

	"bench/harness"
)

const goroutines = 100

func main() {
	each := harness.Share(harness.Start(), goroutines)
	start := time.Now()
	yields := harness.RunGoroutines(goroutines, func() int {
		done := 0
		for ; done < each; done++ {
			runtime.Gosched()
		}
		return done
	})
	harness.ReportTime("time", start, yields)
	harness.Check(yields == goroutines*each, "wrong count")
}
