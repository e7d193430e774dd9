/* Bursts of 64 fibers that share nothing and compute for about 10 µs each.
 *
 * size: 20,000
 * metric: time ns/fiber
 * scaling: 0.55
 */
#include "../harness/fibers.h"

enum {
    BURST = 64,
    STEPS = 8000
};

static void *compute(void *seed)
{
    uint64_t state = (uint64_t)bench_integer(seed);
    for (int i = 0; i < STEPS; i++)
        state = state * 6364136223846793005U + 1442695040888963407U;
    return bench_pointer((int64_t)(state >> 32));
}

static void *workload(void *size)
{
    int64_t bursts = bench_share(bench_integer(size), BURST);
    int64_t expected = BURST * bench_integer(compute(size)), start = bench_now();
    for (int64_t i = 0; i < bursts; i++)
        BENCH_CHECK(bench_run_fibers(BURST, compute, size) == expected);
    bench_report_time("time", start, bursts * BURST);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
