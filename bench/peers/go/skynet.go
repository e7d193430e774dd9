// A tree of goroutines sums the numbers of its leaves.
package main

import (
	"math"
	"sync"
	"time"

	"bench/harness"
)

const fanOut = 10

func skynet(first, leaves int) int {
	if leaves == 1 {
		return first
	}
	each := leaves / fanOut
	var sums [fanOut]int
	var group sync.WaitGroup
	group.Add(fanOut)
	for i := range fanOut {
		go func() {
			sums[i] = skynet(first+i*each, each)
			group.Done()
		}()
	}
	group.Wait()
	total := 0
	for _, sum := range sums {
		total += sum
	}
	return total
}

func main() {
	leaves := int(math.Pow(fanOut, float64(harness.Start())))
	start := time.Now()
	sum := skynet(0, leaves)
	harness.ReportTime("time", start, leaves)
	harness.Check(sum == harness.SumBelow(leaves), "wrong sum")
}
