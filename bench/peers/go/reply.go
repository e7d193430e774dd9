// A fixed reply, with a goroutine for each connection.
package main

import "bench/harness/server"

func main() {
	server.ServeReplies(func([]byte) {})
}
