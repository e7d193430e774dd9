/* A fiber spawns 1,000 empty fibers and joins them, again and again.
 *
 * size: 1,000,000
 * metric: time ns/fiber
 * target: 4.5x tokio
 * scaling: 1.2
 */
#include "../harness/fibers.h"

enum {
    BATCH = 1000
};

static void *identity(void *value)
{
    return value;
}

static void *workload(void *size)
{
    int64_t batches = bench_share(bench_integer(size), BATCH);
    ramie_fiber *fibers[BATCH];
    int64_t sum = 0;
    int64_t start = bench_now();
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int i = 0; i < BATCH; i++)
            fibers[i] = bench_spawn(identity, bench_pointer(i));
        for (int i = 0; i < BATCH; i++)
            sum += bench_join(fibers[i]);
    }
    bench_report_time("time", start, batches * BATCH);
    BENCH_CHECK(sum == batches * bench_sum_below(BATCH));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
