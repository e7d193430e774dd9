#!/bin/bash
# The same as `server`, with 4 KiB of text in each tuple, which Ramie parses and Redis does not.
#
# size: 100,000
# workers: 1
# driver: resp-large
# peers: server
# metric: cpu ns/operation
exec "$(dirname "$0")/server.sh"
