#!/bin/bash
# `ramie serve` under pipelines of 64 WRITE and TAKE commands with JSON tuples.
#
# size: 1,000,000
# workers: 1
# driver: resp
# metric: cpu ns/operation
# target: 2x redis
exec "$RAMIE_BUILD/ramie" serve ramie://127.0.0.1:0 > >(sed -u 's|ramie://||') 2>/dev/null
