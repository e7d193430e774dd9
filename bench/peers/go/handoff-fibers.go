// Two goroutines take turns, through each thing that one can wait for.
package main

import (
	"io"
	"net"
	"os"
	"sync"
	"time"

	"bench/harness"
)

func must[T any](value T, err error) T {
	harness.Check(err == nil, "a call failed")
	return value
}

func play(name string, turns int, give, wait func(side int)) {
	var parties sync.WaitGroup
	ball := 0
	start := time.Now()
	for side := range 2 {
		parties.Go(func() {
			if side == 1 {
				give(0)
			}
			for range turns {
				wait(side)
				harness.Check(ball%2 == side, "out of turn")
				ball++
				give(1 - side)
			}
		})
	}
	parties.Wait()
	harness.ReportTime(name, start, 2*turns)
}

func overChannels[T any](name string, turns int) {
	channels := [2]chan T{make(chan T, 1), make(chan T, 1)}
	var items [2]T
	play(name, turns,
		func(side int) { channels[side] <- items[1-side] },
		func(side int) { items[side] = <-channels[side] })
}

func overBytes(name string, turns int, readers [2]io.Reader, writers [2]io.Writer) {
	var buffers [2][8]byte
	play(name, turns,
		func(side int) { must(writers[side].Write(buffers[1-side][:1])) },
		func(side int) { must(readers[side].Read(buffers[side][:])) })
}

func main() {
	turns := harness.Start()
	overChannels[int]("channel", turns)
	overChannels[[4096]byte]("large", harness.Share(turns, 2))
	overChannels[struct{}]("semaphore", turns)

	var groups [2]sync.WaitGroup
	groups[0].Add(1)
	groups[1].Add(1)
	play("group", turns,
		func(side int) { groups[side].Done() },
		func(side int) { groups[side].Wait(); groups[side].Add(1) })

	var lock sync.Mutex
	var flags [2]bool
	conds := [2]*sync.Cond{sync.NewCond(&lock), sync.NewCond(&lock)}
	play("cond", turns, func(side int) {
		lock.Lock()
		flags[side] = true
		lock.Unlock()
		conds[side].Signal()
	}, func(side int) {
		lock.Lock()
		for !flags[side] {
			conds[side].Wait()
		}
		flags[side] = false
		lock.Unlock()
	})

	var readers [2]io.Reader
	var writers [2]io.Writer
	for side := range 2 {
		reader, writer, err := os.Pipe()
		readers[side], writers[side] = must(reader, err), writer
	}
	overBytes("pipe", harness.Share(turns, 10), readers, writers)

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	near := must(net.Dial("tcp", listener.Addr().String()))
	far := must(listener.Accept())
	overBytes("socket", harness.Share(turns, 10), [2]io.Reader{near, far}, [2]io.Writer{far, near})
}
