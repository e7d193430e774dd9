/* The naive Fibonacci recursion through the fork-join call, with no cut-off.
 *
 * size: 35
 * growth: 1.618
 * metric: time ns/join
 * target: 2x rayon
 * scaling: 0.55
 */
#include "../harness/fibers.h"

/* Replaces n by the nth Fibonacci number. */
static void fib(void *argument)
{
    int64_t *n = argument;
    if (*n < 2)
        return;
    int64_t left = *n - 1, right = *n - 2;
    ramie_fork_join(fib, &left, fib, &right);
    *n = left + right;
}

static void *workload(void *size)
{
    int64_t n = bench_integer(size), result = n;
    int64_t start = bench_now();
    fib(&result);
    bench_report_time("time", start, bench_fibonacci(n + 1) - 1);
    BENCH_CHECK(result == bench_fibonacci(n));
    return NULL;
}

int main(int argc, char **argv)
{
    bench_confine();
    return bench_main(argc, argv, workload);
}
