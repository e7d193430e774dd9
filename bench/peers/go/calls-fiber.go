// A goroutine makes those calls of calls.h that Go has a like for.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"bench/harness"
)

const batch, block, large = 64, 4096, 64 << 10

func must[T any](value T, err error) T {
	harness.Check(err == nil, "a call failed")
	return value
}

var kept chan int

func main() {
	size := harness.Start()
	measure := func(name string, slowness int, once func(i int)) {
		times := harness.Share(size, slowness)
		start := time.Now()
		for i := range times {
			once(i)
		}
		harness.ReportTime(name, start, times)
	}
	var group sync.WaitGroup
	measure("join", 1, func(i int) {
		result := 0
		group.Go(func() { result = i })
		group.Wait()
		harness.Check(result == i, "wrong result")
	})
	measure("cancel", 1, func(int) {
		work, cancel := context.WithCancel(context.Background())
		group.Go(func() { <-work.Done() })
		cancel()
		group.Wait()
	})
	measure("scope", 1, func(int) {
		work, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		group.Go(func() { harness.Check(work.Err() == nil, "cancelled") })
		group.Wait()
		cancel()
	})
	measure("coroutine", 1, func(int) {
		next, stop := iter.Pull(func(func(int) bool) {})
		next()
		stop()
	})
	permits := make(chan struct{}, 1)
	measure("permit", 1, func(int) { permits <- struct{}{}; <-permits })
	measure("channel", 1, func(i int) {
		kept = make(chan int, 1)
		kept <- i
		harness.Check(<-kept == i, "wrong item")
	})

	bytes := make([]byte, large)
	file := must(os.CreateTemp(".", ""))
	must(0, os.Remove(file.Name()))
	must(file.Write(bytes))
	offset := func(i int) int64 { return int64(i % (large / block) * block) }
	measure("file-open", 50, func(int) { must(0, must(os.Open("README.md")).Close()) })
	measure("file-read", 10, func(i int) { must(file.ReadAt(bytes[:block], offset(i))) })
	measure("file-write", 50, func(i int) { must(file.WriteAt(bytes[:block], offset(i))) })

	var ends [2]io.ReadWriter
	for i, fd := range must(syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)) {
		ends[i] = must(net.FileConn(os.NewFile(uintptr(fd), "")))
	}
	out, in := bufio.NewWriter(ends[0]), bufio.NewReader(ends[1])
	measure("lines", 50, func(i int) {
		for range batch {
			must(fmt.Fprintf(out, "line %d\n", i))
		}
		must(0, out.Flush())
		for range batch {
			harness.Check(must(in.ReadSlice('\n'))[0] == 'l', "wrong line")
		}
	})

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	measure("connect", 200, func(int) {
		near := must(net.Dial("tcp", listener.Addr().String()))
		must(0, must(listener.Accept()).Close())
		must(0, near.Close())
	})
	measure("process", 2000, func(int) { must(0, exec.Command("/bin/true").Run()) })
}
