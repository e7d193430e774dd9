// After each 2 ms of idleness a goroutine starts 200 short jobs and waits for them.
package main

import (
	"time"

	"bench/harness"
)

const jobs, steps = 200, 1300

func main() {
	samples := make([]time.Duration, harness.Start())
	for i := range samples {
		time.Sleep(2 * time.Millisecond)
		start := time.Now()
		done := harness.RunGoroutines(jobs, func() int {
			value := uint64(i)
			for range steps {
				value = (value^value>>29)*0xBF58476D1CE4E5B9 + 1
			}
			return int(min(value, 1))
		})
		samples[i] = time.Since(start)
		harness.Check(done == jobs, "wrong count")
	}
	harness.ReportLatency(samples)
}
