/* How long a sleep of 50 µs takes. It may never end early.
 *
 * size: 400
 * metric: p50 µs
 * target: at most 100
 * metric: p99 µs
 */
#include "../harness/fibers.h"

enum {
    PAUSE_NS = 50000
};

static void *workload(void *size)
{
    int64_t count = bench_integer(size);
    int64_t *samples = calloc((size_t)count, sizeof *samples);
    BENCH_CHECK(samples != NULL);
    for (int64_t i = 0; i < count; i++) {
        int64_t start = bench_now();
        BENCH_CHECK(ramie_sleep(PAUSE_NS) == 0);
        samples[i] = bench_now() - start;
        BENCH_CHECK(samples[i] >= PAUSE_NS);
    }
    bench_report_latency(samples, count);
    free(samples);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
