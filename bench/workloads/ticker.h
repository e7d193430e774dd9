/* A ticker of 1 ms beside fibers that keep every worker from switching. */
#ifndef BENCH_TICKER_H
#define BENCH_TICKER_H

#include <stdatomic.h>

#include "../harness/fibers.h"

static atomic_bool ticker_done;
static void *(*ticker_hog)(void *);

/* Starts a hog for each worker, which runs until ticker_done, and reports each tick's lateness.
 * The worst is usually the first, before the hogs have been noticed. */
static inline void *ticker_run(void *size)
{
    int64_t ticks = bench_integer(size);
    int64_t *samples = calloc((size_t)ticks, sizeof *samples);
    BENCH_CHECK(samples != NULL);
    for (int i = 0; i < bench_workers(); i++)
        BENCH_CHECK(ramie_spawn(NULL, ticker_hog, NULL) == 0);
    for (int64_t i = 0; i < ticks; i++) {
        ramie_time due = ramie_after(RAMIE_MILLISECOND);
        BENCH_CHECK(ramie_sleep_until(due) == 0);
        samples[i] = bench_now() - due;
        BENCH_CHECK(samples[i] >= 0);
    }
    atomic_store(&ticker_done, true);
    bench_report_latency(samples, ticks);
    bench_report("worst", (double)samples[ticks - 1] / 1e3);
    free(samples);
    return NULL;
}

static inline int ticker_main(int argc, char **argv, void *(*hog)(void *))
{
    ticker_hog = hog;
    bench_confine();
    return bench_main(argc, argv, ticker_run);
}

#endif
