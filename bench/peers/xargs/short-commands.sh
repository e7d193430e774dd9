#!/bin/bash
# No queue, lease or retry: the cost of starting the commands alone.
source bench/harness/commands.sh
time_commands "$1" xargs -n 1 -P "$RAMIE_WORKERS" /bin/echo
