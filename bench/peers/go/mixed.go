// A fixed reply, after 50 ms of computing for the requests that ask for it.
package main

import (
	"bytes"
	"time"

	"bench/harness"
	"bench/harness/server"
)

func compute(steps int64) {
	state := uint64(steps)
	for range steps {
		state = (state ^ state>>7) * 0x9E3779B97F4A7C15
	}
	harness.Check(state != 0, "the state collapsed")
}

func main() {
	const trial = 30_000_000
	start := time.Now()
	compute(trial)
	slowSteps := int64(trial * 50 * time.Millisecond / time.Since(start))
	server.ServeReplies(func(request []byte) {
		if bytes.HasPrefix(request, []byte("GET /slow")) {
			compute(slowSteps)
		}
	})
}
