/* The naive Fibonacci recursion, with no cut-off: each call spawns a fiber for its first branch.
 *
 * size: 30
 * growth: 1.618
 * metric: time ns/fiber
 * target: 3x tbb
 * scaling: 0.55
 */
#include "../harness/fibers.h"

static void *fib(void *argument)
{
    int64_t n = bench_integer(argument);
    if (n < 2)
        return argument;
    ramie_fiber *left = bench_spawn(fib, bench_pointer(n - 1));
    int64_t right = bench_integer(fib(bench_pointer(n - 2)));
    return bench_pointer(bench_join(left) + right);
}

static void *workload(void *size)
{
    int64_t n = bench_integer(size);
    int64_t start = bench_now();
    BENCH_CHECK(bench_integer(fib(size)) == bench_fibonacci(n));
    bench_report_time("time", start, bench_fibonacci(n + 1) - 1);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
