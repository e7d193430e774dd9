// Items of 64 bytes pass through four stages, each of which computes on them.
package main

import (
	"time"

	"bench/harness"
)

const (
	stages   = 4
	capacity = 256
	steps    = 100
)

type item struct {
	number  int
	hash    uint64
	payload [48]byte
}

func transform(from <-chan item) <-chan item {
	to := make(chan item, capacity)
	go func() {
		for it := range from {
			hash := it.hash
			for range steps {
				hash = hash*6364136223846793005 + 1
			}
			it.hash = hash
			to <- it
		}
		close(to)
	}()
	return to
}

func main() {
	size := harness.Start()
	source := make(chan item, capacity)
	start := time.Now()
	go func() {
		for number := range size {
			source <- item{number: number}
		}
		close(source)
	}()
	var results <-chan item = source
	for range stages {
		results = transform(results)
	}
	count := 0
	for it := range results {
		harness.Check(it.number == count && it.hash != 0, "wrong item")
		count++
	}
	harness.ReportTime("time", start, size)
	harness.Check(count == size, "wrong count")
}
