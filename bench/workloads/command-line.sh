#!/bin/bash
# The `ramie` program writes lines of JSON to a server, dumps them and takes them all. `start` is a
# whole run of it that reads one tuple.
#
# size: 100,000
# metric: write,dump,take ns/tuple
# metric: start ns/run
source bench/harness/steps.sh
ramie=$RAMIE_BUILD/ramie
read -r url < <(exec "$ramie" serve ramie://127.0.0.1:0 2>/dev/null)

write() {
    seq -f '["job",%.0f]' "$1" | "$ramie" write "$url" -
}
time_step write "$1" write "$1"
time_step dump "$1" "$ramie" dump "$url"
expect_lines "$1"
time_step start 20 repeat "$ramie" read "$url" '["job",null]'
expect_lines 20
time_step take "$1" "$ramie" take "$url" '["job",null]' --all
expect_lines "$1"
