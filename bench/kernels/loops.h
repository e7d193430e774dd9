/* The loops of parallel-for, for Ramie and its peers in C and C++. Each fills an array and then
 * sums it. The includer defines both steps, and is told the shape so that it can choose a schedule.
 */
#ifndef BENCH_LOOPS_H
#define BENCH_LOOPS_H

#include "work.h"

typedef enum shape {
    EVEN,
    RAMP,    /* the work grows with the index */
    CLUSTER, /* a sixteenth of the indexes, side by side, have nearly all the work */
    SMALL,   /* even, in loops of only SMALL_COUNT indexes */
} shape;

enum {
    SMALL_COUNT = 2000
};

typedef struct loop {
    shape work;
    size_t count;
    uint64_t *values;
} loop;

static void fill(const loop *job);
static uint64_t sum(const loop *job);

/* Not inlined, so that every runtime runs the same code. */
__attribute__((noinline)) static void fill_range(const loop *job, size_t begin, size_t end)
{
    const size_t count = job->count;
    const shape work = job->work;
    for (size_t i = begin; i < end; i++) {
        size_t steps = 16;
        if (work == RAMP)
            steps = 1 + i * 32 / count;
        else if (work == CLUSTER)
            steps = i - count / 4 < count / 16 ? 256 : 1;
        job->values[i] = bench_churn(i, steps);
    }
}

__attribute__((noinline)) static uint64_t sum_range(const loop *job, size_t begin, size_t end)
{
    uint64_t total = 0;
    for (size_t i = begin; i < end; i++)
        total += job->values[i];
    return total;
}

static void time_loops(const char *metric, shape work, size_t count, int64_t rounds)
{
    loop job = {work, count, (uint64_t *)malloc(count * sizeof(uint64_t))};
    BENCH_CHECK(job.values != NULL);
    fill_range(&job, 0, count);
    uint64_t expected = sum_range(&job, 0, count);
    memset(job.values, 0, count * sizeof(uint64_t));

    int64_t start = bench_now();
    for (int64_t round = 0; round < rounds; round++) {
        fill(&job);
        BENCH_CHECK(sum(&job) == expected);
    }
    bench_report_time(metric, start, rounds * (int64_t)count);
    free(job.values);
}

static void time_all_loops(int64_t size)
{
    enum {
        ROUNDS = 4
    };
    time_loops("even", EVEN, (size_t)size, ROUNDS);
    time_loops("ramp", RAMP, (size_t)size, ROUNDS);
    time_loops("cluster", CLUSTER, (size_t)size, ROUNDS);
    time_loops("small", SMALL, SMALL_COUNT, bench_share(size * ROUNDS, SMALL_COUNT));
}

#endif
