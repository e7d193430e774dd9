// A goroutine starts batches of empty goroutines, and waits for each batch.
package main

import (
	"sync"
	"time"

	"bench/harness"
)

const batch = 1000

func main() {
	batches := harness.Share(harness.Start(), batch)
	var results [batch]int
	sum := 0
	start := time.Now()
	for range batches {
		var group sync.WaitGroup
		group.Add(batch)
		for i := range batch {
			go func() {
				results[i] = i
				group.Done()
			}()
		}
		group.Wait()
		for _, result := range results {
			sum += result
		}
		clear(results[:])
	}
	harness.ReportTime("time", start, batches*batch)
	harness.Check(sum == batches*harness.SumBelow(batch), "wrong sum")
}
