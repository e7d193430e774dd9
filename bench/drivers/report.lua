-- wrk's last line: requests, errors, and four percentiles of the latency in microseconds.
function done(summary, latency)
    local errors = 0
    for _, count in pairs(summary.errors) do errors = errors + count end
    print(summary.requests, errors, latency:percentile(50), latency:percentile(90),
          latency:percentile(99), latency:percentile(99.9))
end
