//! The loops of kernels/loops.h, through parallel iterators.
//!
//! crates: rayon

use rayon::prelude::*;
use std::time::Instant;

const ROUNDS: usize = 4;
const SMALL_COUNT: usize = 2000;

fn churn(value: usize, steps: usize) -> u64 {
    (0..steps).fold(value as u64, |value, _| {
        (value ^ (value >> 29))
            .wrapping_mul(0xBF58476D1CE4E5B9)
            .wrapping_add(1)
    })
}

fn time_loops(metric: &str, count: usize, rounds: usize, steps: impl Fn(usize) -> usize + Sync) {
    let mut values: Vec<u64> = (0..count).map(|i| churn(i, steps(i))).collect();
    let expected = values.iter().copied().fold(0, u64::wrapping_add);
    values.fill(0);

    let start = Instant::now();
    for _ in 0..rounds {
        let places = values.par_iter_mut().enumerate();
        places.for_each(|(i, value)| *value = churn(i, steps(i)));
        let total = values.par_iter().copied().reduce(|| 0, u64::wrapping_add);
        assert_eq!(total, expected);
    }
    harness::report_time(metric, start, rounds * count);
}

fn main() {
    let count = harness::size();
    let clustered = |i: usize| i.wrapping_sub(count / 4) < count / 16;
    let small_rounds = harness::share(count * ROUNDS, SMALL_COUNT);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(harness::workers());
    pool.build().unwrap().install(|| {
        time_loops("even", count, ROUNDS, |_| 16);
        time_loops("ramp", count, ROUNDS, |i| 1 + i * 32 / count);
        time_loops("cluster", count, ROUNDS, |i| if clustered(i) { 256 } else { 1 });
        time_loops("small", SMALL_COUNT, small_rounds, |_| 16);
    });
}
