//! The runner's protocol for peers in Rust. It mirrors harness.h.

use std::time::{Duration, Instant};
use std::{env, fs};

fn parse_count(text: Option<String>) -> usize {
    text.and_then(|text| text.parse().ok())
        .filter(|&count| count > 0)
        .expect("usage: RAMIE_WORKERS=COUNT PROGRAM SIZE")
}

pub fn size() -> usize {
    parse_count(env::args().nth(1))
}

pub fn workers() -> usize {
    parse_count(env::var("RAMIE_WORKERS").ok())
}

/// Each one's share of `total` among `parts`, rounded up.
pub fn share(total: usize, parts: usize) -> usize {
    (total + parts - 1) / parts
}

/// Bytes that the process has resident, with its page tables.
pub fn memory() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .filter(|line| line.starts_with("VmRSS:") || line.starts_with("VmPTE:"))
        .map(|line| parse_count(line.split_whitespace().nth(1).map(String::from)) * 1024)
        .sum()
}

pub fn report(metric: &str, value: f64) {
    println!("{metric} {value:.3}");
}

/// Reports the nanoseconds an operation since `start`.
pub fn report_time(metric: &str, start: Instant, operations: usize) {
    report(
        metric,
        start.elapsed().as_nanos() as f64 / operations as f64,
    );
}

/// Reports "memory" as the bytes an item gained since `before`.
pub fn report_memory(before: usize, items: usize) {
    report("memory", (memory() - before) as f64 / items as f64);
}

/// Sorts the samples, and reports their "p50" and "p99" in microseconds.
pub fn report_latency(samples: &mut [Duration]) {
    samples.sort();
    report("p50", samples[samples.len() / 2].as_secs_f64() * 1e6);
    report("p99", samples[samples.len() * 99 / 100].as_secs_f64() * 1e6);
}
