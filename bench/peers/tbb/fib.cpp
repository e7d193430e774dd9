/* The naive Fibonacci recursion, with a task for each call.
 *
 * libraries: tbb
 */
#include "arena.hpp"

static int64_t fib(int64_t n)
{
    if (n < 2)
        return n;
    int64_t left = 0;
    int64_t right = 0;
    tbb::task_group calls;
    calls.run([&left, n] { left = fib(n - 1); });
    calls.run([&right, n] { right = fib(n - 2); });
    calls.wait();
    return left + right;
}

int main(int argc, char **argv)
{
    int64_t n = bench_size(argc, argv);
    run_in_arena([n] {
        int64_t start = bench_now();
        BENCH_CHECK(fib(n) == bench_fibonacci(n));
        bench_report_time("time", start, 2 * bench_fibonacci(n + 1) - 1);
    });
}
