// How long a sleep of 50 µs takes.
package main

import (
	"time"

	"bench/harness"
)

const pause = 50 * time.Microsecond

func main() {
	samples := make([]time.Duration, harness.Start())
	for i := range samples {
		start := time.Now()
		time.Sleep(pause)
		samples[i] = time.Since(start)
		harness.Check(samples[i] >= pause, "woke early")
	}
	harness.ReportLatency(samples)
}
