// One consumer selects over four channels, each with a producer of its own.
package main

import (
	"time"

	"bench/harness"
)

const (
	producers = 4
	capacity  = 16
)

func main() {
	each := harness.Share(harness.Start(), producers)
	var channels [producers]chan int
	start := time.Now()
	for i := range channels {
		channel := make(chan int, capacity)
		channels[i] = channel
		go func() {
			for item := range each {
				channel <- item
			}
		}()
	}
	sum := 0
	for range producers * each {
		var item int
		select {
		case item = <-channels[0]:
		case item = <-channels[1]:
		case item = <-channels[2]:
		case item = <-channels[3]:
		}
		sum += item
	}
	harness.ReportTime("time", start, producers*each)
	harness.Check(sum == producers*harness.SumBelow(each), "wrong sum")
}
