#!/bin/bash
# redis-cli pushes lines to a list, lists them and pops them all.
[ -n "${STORE_PORT:-}" ] || exec bench/drivers/redis "$0" "$@"
source bench/harness/steps.sh
cli=(redis-cli -p "$STORE_PORT")

write() {
    seq -f "RPUSH jobs '[\"job\",%.0f]'" "$1" | "${cli[@]}" --pipe
}
time_step write "$1" write "$1"
time_step dump "$1" "${cli[@]}" LRANGE jobs 0 -1
expect_lines "$1"
time_step start 20 repeat "${cli[@]}" LINDEX jobs 0
expect_lines 20
time_step take "$1" "${cli[@]}" LPOP jobs "$1"
expect_lines "$1"
