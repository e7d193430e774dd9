/* As spawn, with stackless tasks.
 *
 * size: 1,000,000
 * peers: spawn
 * metric: time ns/task
 * target: 2x tokio
 */
#include "../harness/fibers.h"

enum {
    BATCH = 1000
};

static int poll_step(ramie_future *future, ramie_waker *)
{
    return future->step;
}

static void *workload(void *size)
{
    int64_t batches = bench_share(bench_integer(size), BATCH), sum = 0;
    ramie_task *tasks[BATCH];
    int64_t start = bench_now();
    for (int64_t batch = 0; batch < batches; batch++) {
        for (int i = 0; i < BATCH; i++) {
            ramie_future future = {.poll = poll_step, .step = (uint16_t)i};
            BENCH_CHECK(ramie_task_spawn_copy(&tasks[i], &future, sizeof future) == 0);
        }
        for (int i = 0, result; i < BATCH; i++) {
            BENCH_CHECK(ramie_task_join(tasks[i], &result, RAMIE_FOREVER) == 0);
            sum += result;
        }
    }
    bench_report_time("time", start, batches * BATCH);
    BENCH_CHECK(sum == batches * bench_sum_below(BATCH));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
