/* A fiber resumes a coroutine that yields the natural numbers.
 *
 * size: 5,000,000
 * metric: time ns/resume
 * target: 2x boost
 * scaling: 1.2
 */
#include "../harness/fibers.h"

static void *count_up_to(void *limit)
{
    for (int64_t i = 0; i < bench_integer(limit); i++)
        ramie_coro_yield(bench_pointer(i));
    return NULL;
}

static void *workload(void *size)
{
    ramie_coro *naturals;
    BENCH_CHECK(ramie_coro_new(&naturals, count_up_to) == 0);
    int64_t sum = 0;
    void *value;
    int64_t start = bench_now();
    while (ramie_coro_resume(naturals, size, &value) == 1)
        sum += bench_integer(value);
    bench_report_time("time", start, bench_integer(size));
    BENCH_CHECK(sum == bench_sum_below(bench_integer(size)));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
