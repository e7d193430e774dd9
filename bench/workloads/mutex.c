/* 100 fibers lock a mutex, increment a counter and unlock.
 *
 * size: 10,000,000
 * metric: time ns/lock
 * target: 1x go on 1 worker
 * target: 2x go on 2 workers
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 100
};

static struct {
    ramie_mutex mutex;
    int64_t counter;
} shared;

static void *increment(void *times)
{
    for (int64_t i = 0; i < bench_integer(times); i++) {
        ramie_mutex_lock(&shared.mutex);
        shared.counter++;
        ramie_mutex_unlock(&shared.mutex);
    }
    return NULL;
}

static void *workload(void *size)
{
    int64_t each = bench_share(bench_integer(size), FIBERS);
    int64_t start = bench_now();
    bench_run_fibers(FIBERS, increment, bench_pointer(each));
    bench_report_time("time", start, FIBERS * each);
    BENCH_CHECK(shared.counter == FIBERS * each);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
