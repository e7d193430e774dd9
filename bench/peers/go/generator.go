// Pulls numbers from a generator, which iter.Pull runs as a coroutine.
package main

import (
	"iter"
	"time"

	"bench/harness"
)

func naturals(yield func(int) bool) {
	for i := 0; yield(i); i++ {
	}
}

func main() {
	count := harness.Start()
	next, stop := iter.Pull(naturals)
	defer stop()
	sum := 0
	start := time.Now()
	for range count {
		value, _ := next()
		sum += value
	}
	harness.ReportTime("time", start, count)
	harness.Check(sum == harness.SumBelow(count), "wrong sum")
}
