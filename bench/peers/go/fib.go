// The naive Fibonacci recursion: each call starts a goroutine for its first branch.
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
	var left int
	var group sync.WaitGroup
	group.Add(1)
	go func() {
		left = fib(n - 1)
		group.Done()
	}()
	right := fib(n - 2)
	group.Wait()
	return left + right
}

func main() {
	n := harness.Start()
	expected, next := 0, 1
	for range n {
		expected, next = next, expected+next
	}
	start := time.Now()
	result := fib(n)
	harness.ReportTime("time", start, next-1)
	harness.Check(result == expected, "wrong number")
}
