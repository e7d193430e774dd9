/* 100 fibers read a counter under a read-write lock, and one time in 16 increment it.
 *
 * size: 5,000,000
 * metric: time ns/lock
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 100,
    PERIOD = 16
};

static struct {
    ramie_rwlock lock;
    int64_t counter;
} shared;

static void *read_mostly(void *times)
{
    int64_t seen = 0;
    for (int64_t i = 0; i < bench_integer(times); i++) {
        if (i % PERIOD) {
            ramie_rwlock_read_lock(&shared.lock);
            BENCH_CHECK(shared.counter >= seen);
            ramie_rwlock_read_unlock(&shared.lock);
        } else {
            ramie_rwlock_write_lock(&shared.lock);
            seen = ++shared.counter;
            ramie_rwlock_write_unlock(&shared.lock);
        }
    }
    return NULL;
}

static void *workload(void *size)
{
    int64_t each = bench_share(bench_integer(size), FIBERS);
    int64_t start = bench_now();
    bench_run_fibers(FIBERS, read_mostly, bench_pointer(each));
    bench_report_time("time", start, FIBERS * each);
    BENCH_CHECK(shared.counter == FIBERS * bench_share(each, PERIOD));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
