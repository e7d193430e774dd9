#!/bin/sh
# What the example HTTP server holds in user space for a connection between requests.
#
# size: 15,000
# workers: 1
# pairs: 1
# driver: idle
# peers: http
# metric: memory B/connection
# target: at most 300
exec "$RAMIE_BUILD/examples/http" 127.0.0.1:0 600
