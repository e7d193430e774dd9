// Go's standard HTTP server, with no router and no timeouts.
package main

import (
	"log"
	"net/http"

	"bench/harness/server"
)

func main() {
	body, plain := []byte("Hello, World!"), []string{"text/plain"}
	log.Fatal(http.Serve(server.Listen(), http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		reply.Header()["Content-Type"] = plain
		reply.Write(body)
	})))
}
