/* The stages of parallel-map, for Ramie and its peers. The includer defines run_stream(). */
#ifndef BENCH_STREAM_H
#define BENCH_STREAM_H

#include "work.h"

enum {
    IN_FLIGHT = 16
};

typedef struct item {
    uint64_t index, value;
} item;

typedef struct stream {
    uint64_t count;
    size_t steps, slow_steps; /* one item in eight is slow */
    __attribute__((aligned(64))) uint64_t read;
    __attribute__((aligned(64))) uint64_t written;
} stream;

static void run_stream(stream *job);

static inline bool read_item(stream *job, item *next)
{
    if (job->read == job->count)
        return false;
    next->index = job->read++;
    return true;
}

static inline void map_item(const stream *job, item *next)
{
    bool slow = bench_churn(next->index, 2) >> 61 == 0;
    next->value = bench_churn(next->index, slow ? job->slow_steps : job->steps);
}

static inline void write_item(stream *job, const item *next)
{
    BENCH_CHECK(next->index == job->written++);
    if (next->index % 1024 == 0) {
        item again = {next->index, 0};
        map_item(job, &again);
        BENCH_CHECK(again.value == next->value);
    }
}

static void time_stream(const char *metric, int64_t count, size_t steps, size_t slow_steps)
{
    stream job = {(uint64_t)count, steps, slow_steps, 0, 0};
    int64_t start = bench_now();
    run_stream(&job);
    bench_report_time(metric, start, count);
    BENCH_CHECK(job.written == job.count);
}

static void time_all_streams(int64_t size)
{
    time_stream("even", size, 2000, 2000);
    time_stream("skewed", size, 500, 12500);
    time_stream("tiny", 8 * size, 50, 50);
}

#endif
