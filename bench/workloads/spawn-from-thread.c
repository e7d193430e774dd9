/* Spawning from a plain thread: in batches of 1,000, one at a time with a join after each, and how
 * soon a fiber starts when the runtime has been idle for 10 ms.
 *
 * size: 300,000
 * metric: batched ns/fiber
 * metric: single ns/fiber
 * metric: p50 µs
 * metric: p99 µs
 * target: at most 1,000
 */
#include "../harness/fibers.h"

enum {
    BATCH = 1000,
    IDLE_STARTS = 20
};

static void *identity(void *value)
{
    return value;
}

static void *tell_time(void *)
{
    return bench_pointer(bench_now());
}

int main(int argc, char **argv)
{
    int64_t batches = bench_share(bench_size(argc, argv), BATCH);
    BENCH_CHECK(ramie_start(NULL) == 0);
    int64_t start = bench_now();
    for (int64_t i = 0; i < batches; i++)
        BENCH_CHECK(bench_run_fibers(BATCH, identity, bench_pointer(1)) == BATCH);
    bench_report_time("batched", start, batches * BATCH);

    int64_t singles = batches * BATCH / 50;
    start = bench_now();
    for (int64_t i = 0; i < singles; i++)
        BENCH_CHECK(bench_join(bench_spawn(identity, bench_pointer(i))) == i);
    bench_report_time("single", start, singles);

    int64_t samples[IDLE_STARTS];
    for (int i = 0; i < IDLE_STARTS; i++) {
        BENCH_CHECK(ramie_sleep(10 * RAMIE_MILLISECOND) == 0);
        start = bench_now();
        samples[i] = bench_join(bench_spawn(tell_time, NULL)) - start;
    }
    bench_report_latency(samples, IDLE_STARTS);
    return EXIT_SUCCESS;
}
