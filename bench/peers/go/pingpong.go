// A number goes back and forth over two channels of capacity 1.
package main

import (
	"time"

	"bench/harness"
)

func main() {
	trips := harness.Start()
	ping, pong := make(chan int, 1), make(chan int, 1)
	start := time.Now()
	go func() {
		for range trips {
			pong <- <-ping + 1
		}
	}()
	ball := 0
	for range trips {
		ping <- ball
		ball = <-pong
	}
	harness.ReportTime("time", start, trips)
	harness.Check(ball == trips, "wrong count")
}
