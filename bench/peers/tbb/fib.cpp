/* The naive Fibonacci recursion: each call runs its first branch as a task.
 *
 * libraries: tbb
 */
#include "arena.hpp"

static int64_t fib(int64_t n)
{
    if (n < 2)
        return n;
    int64_t left = 0;
    tbb::task_group branch;
    branch.run([&left, n] { left = fib(n - 1); });
    int64_t right = fib(n - 2);
    branch.wait();
    return left + right;
}

int main(int argc, char **argv)
{
    int64_t n = bench_size(argc, argv);
    run_in_arena([n] {
        int64_t start = bench_now();
        BENCH_CHECK(fib(n) == bench_fibonacci(n));
        bench_report_time("time", start, bench_fibonacci(n + 1) - 1);
    });
}
