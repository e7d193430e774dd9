#!/bin/bash
# `ramie write` queues short commands on a server, and `ramie work` runs one for each worker.
#
# size: 500
# metric: time us/job
# target: 2x parallel
source bench/harness/commands.sh
ramie=$RAMIE_BUILD/ramie
read -r url < <(exec "$ramie" serve ramie://127.0.0.1:0 2>/dev/null)
server=$!

queue_and_work() {
    sed 's/.*/["job",&]/' | "$ramie" write "$url" - &&
        "$ramie" work "$url" '["job",null]' -j "$RAMIE_WORKERS" --exit-when-empty -- /bin/echo {1}
}
time_commands "$1" queue_and_work
kill "$server"
