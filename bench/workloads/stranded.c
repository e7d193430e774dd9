/* A fiber wakes another and goes on computing, while a worker is idle: how soon the other starts.
 *
 * size: 200
 * workers: 2
 * metric: p50 µs
 * metric: p99 µs
 * target: at most 2,000
 */
#include <stdatomic.h>

#include "../harness/fibers.h"

static _Atomic int64_t woke_at;

static void *note_wakes(void *unused)
{
    while (ramie_park(RAMIE_FOREVER) == 0)
        atomic_store(&woke_at, bench_now());
    return unused;
}

static void *workload(void *size)
{
    int64_t count = bench_integer(size);
    int64_t *samples = calloc((size_t)count, sizeof *samples);
    BENCH_CHECK(samples != NULL);
    ramie_fiber *other = bench_spawn(note_wakes, NULL);
    for (int64_t i = 0; i < count; i++) {
        BENCH_CHECK(ramie_sleep(RAMIE_MILLISECOND) == 0);
        int64_t start = bench_now();
        ramie_unpark(other);
        while ((samples[i] = atomic_load(&woke_at) - start) < 0)
            ;
    }
    BENCH_CHECK(ramie_cancel_and_join(other, NULL) == 0);
    bench_report_latency(samples, count);
    free(samples);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
