// Package server is what the network peers in Go share.
package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"

	"bench/harness"
)

// Listen sets the number of workers, listens on loopback and tells the driver where.
func Listen() net.Listener {
	workers, err := strconv.Atoi(os.Getenv("RAMIE_WORKERS"))
	harness.Check(err == nil, "RAMIE_WORKERS is not set")
	runtime.GOMAXPROCS(workers)
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	harness.Check(err == nil, "cannot listen")
	fmt.Println(listener.Addr())
	return listener
}

// ServeReplies mirrors reply.h, with a goroutine for each connection. work sees each request.
func ServeReplies(work func(request []byte)) {
	mode := os.Args[1]
	reply := []byte("HTTP/1.1 200 OK\r\nConnection: " + mode + "\r\nContent-Length: 13\r\n\r\nHello, World!")
	for listener := Listen(); ; {
		connection, err := listener.Accept()
		harness.Check(err == nil, "cannot accept")
		go func() {
			defer connection.Close()
			for request := make([]byte, 1024); ; {
				size, err := connection.Read(request)
				if err != nil {
					return
				}
				work(request[:size])
				if _, err = connection.Write(reply); err != nil || mode == "close" {
					return
				}
			}
		}()
	}
}
