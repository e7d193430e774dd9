# For scripts that time several commands: time_step METRIC COUNT PROGRAM...
# It prints the program's nanoseconds for each of COUNT, and leaves its output in $output.
time_step() {
    local metric=$1 count=$2 start
    shift 2
    start=${EPOCHREALTIME/[.,]/}
    output=$("$@") || exit 1
    echo "$metric $(((${EPOCHREALTIME/[.,]/} - start) * 1000 / count))"
}

expect_lines() {
    [ "$(wc -l <<<"$output")" = "$1" ] || exit 1
}

# Runs the program 20 times.
repeat() {
    for _ in {1..20}; do
        "$@" || return
    done
}
