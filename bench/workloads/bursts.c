/* After each 2 ms of idleness a fiber spawns 200 jobs of 2 us and joins them. A sample is one
 * burst.
 *
 * size: 200
 * metric: p50 us
 * metric: p99 us
 */
#include "../harness/fibers.h"
#include "../kernels/work.h"

enum {
    JOBS = 200,
    STEPS = 1300
};

static void *job(void *seed)
{
    return bench_pointer(bench_churn((uint64_t)bench_integer(seed), STEPS) != 0);
}

static void *workload(void *size)
{
    int64_t bursts = bench_integer(size), *samples = calloc((size_t)bursts, sizeof *samples);
    BENCH_CHECK(samples != NULL);
    for (int64_t i = 0; i < bursts; i++) {
        BENCH_CHECK(ramie_sleep(2 * RAMIE_MILLISECOND) == 0);
        int64_t start = bench_now();
        BENCH_CHECK(bench_run_fibers(JOBS, job, bench_pointer(i)) == JOBS);
        samples[i] = bench_now() - start;
    }
    bench_report_latency(samples, bursts);
    free(samples);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
