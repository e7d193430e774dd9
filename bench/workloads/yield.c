/* 100 fibers yield to one another.
 *
 * size: 5,000,000
 * metric: time ns/yield
 * target: 5x boost
 * scaling: 1.2
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 100
};

static void *keep_yielding(void *times)
{
    int64_t done = 0;
    for (; done < bench_integer(times); done++)
        ramie_yield();
    return bench_pointer(done);
}

static void *workload(void *size)
{
    int64_t each = bench_share(bench_integer(size), FIBERS);
    int64_t start = bench_now();
    int64_t yields = bench_run_fibers(FIBERS, keep_yielding, bench_pointer(each));
    bench_report_time("time", start, yields);
    BENCH_CHECK(yields == FIBERS * each);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
