// The naive Fibonacci recursion, with a goroutine for each call.
package main

import (
	"sync"
	"time"

	"bench/harness"
)

func fib(n int) int {
	if n < 2 {
		return n
	}
	var results [2]int
	var group sync.WaitGroup
	group.Add(len(results))
	for i := range results {
		go func() {
			results[i] = fib(n - 1 - i)
			group.Done()
		}()
	}
	group.Wait()
	return results[0] + results[1]
}

func main() {
	n := harness.Start()
	expected, next := 0, 1
	for range n {
		expected, next = next, expected+next
	}
	start := time.Now()
	result := fib(n)
	harness.ReportTime("time", start, 2*next-1)
	harness.Check(result == expected, "wrong number")
}
