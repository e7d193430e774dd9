// Four producers and four consumers share one channel.
package main

import (
	"time"

	"bench/harness"
)

const (
	sides    = 4
	capacity = 1024
)

func main() {
	each := harness.Share(harness.Start(), sides)
	items := make(chan int, capacity)
	start := time.Now()
	for range sides {
		go func() {
			for i := range each {
				items <- i
			}
		}()
	}
	total := harness.RunGoroutines(sides, func() int {
		sum := 0
		for range each {
			sum += <-items
		}
		return sum
	})
	harness.ReportTime("time", start, sides*each)
	harness.Check(total == sides*harness.SumBelow(each), "wrong sum")
}
