//! The naive Fibonacci recursion through `rayon::join`, with no cut-off. The time is for one join.
//!
//! crates: rayon

use std::time::Instant;

fn fib(n: usize) -> usize {
    if n < 2 {
        return n;
    }
    let (left, right) = rayon::join(|| fib(n - 1), || fib(n - 2));
    left + right
}

fn main() {
    let n = harness::size();
    let (expected, next) = (0..n).fold((0, 1), |(current, next), _| (next, current + next));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(harness::workers());
    pool.build().unwrap().install(|| {
        let start = Instant::now();
        let result = fib(n);
        harness::report_time("time", start, next - 1);
        assert_eq!(result, expected);
    });
}
