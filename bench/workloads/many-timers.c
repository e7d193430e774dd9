/* 10,000 fibers sleep again and again for up to 1 ms, so that every deadline fires.
 *
 * size: 1,000,000
 * metric: time ns/sleep
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 10000
};

static void *keep_sleeping(void *times)
{
    int64_t done = 0;
    for (; done < bench_integer(times); done++) {
        int64_t now = bench_now(), due = now + now % 1000 * 1000;
        BENCH_CHECK(ramie_sleep_until(due) == 0 && bench_now() >= due);
    }
    return bench_pointer(done);
}

static void *workload(void *size)
{
    int64_t each = bench_share(bench_integer(size), FIBERS), start = bench_now();
    BENCH_CHECK(bench_run_fibers(FIBERS, keep_sleeping, bench_pointer(each)) == FIBERS * each);
    bench_report_time("time", start, FIBERS * each);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
