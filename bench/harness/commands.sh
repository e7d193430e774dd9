# For scripts that run `echo N` for each N up to SIZE: time_commands SIZE PROGRAM...
# The program gets the numbers on its standard input, and must print each once.
time_commands() {
    local size=$1 start end output
    shift
    start=$(date +%s%N)
    output=$(seq "$size" | "$@")
    end=$(date +%s%N)
    [ "$(sort -n <<<"$output")" = "$(seq "$size")" ] || exit 1
    echo "time $(((end - start) / size / 1000))"
}
