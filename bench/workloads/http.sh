#!/bin/sh
# Parsed HTTP/1.1: the example server, to wrk on 100 connections.
#
# size: 100
# workers: 1
# driver: wrk
# metric: cpu us/request
# target: 2x net-http
# target: 1x nginx
# metric: p50 us
# metric: p90 us
# metric: p99 us
# metric: p99.9 us
exec "$RAMIE_BUILD/examples/http" 127.0.0.1:0
