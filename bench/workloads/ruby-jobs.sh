#!/bin/bash
# Unmodified Rinda clients: a producer writes jobs, and two workers take them through proxies.
#
# size: 3,000
# workers: 1
# driver: rinda
# metric: cpu us/job
# target: 5x rinda
# metric: time us/job
exec "$RAMIE_BUILD/ramie" serve druby://127.0.0.1:0 2>/dev/null > >(sed -u "s,druby://,,")
