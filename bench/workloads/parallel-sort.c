/* The example's merge sort, on random numbers and on numbers of which three quarters are in order.
 *
 * size: 2,000,000
 * metric: even ns/number
 * scaling: 0.55
 * metric: skewed ns/number
 * flags: -O3
 */
#include "../harness/fibers.h"
#include "../kernels/sorts.h"

static void fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg)
{
    ramie_fork_join(left, left_arg, right, right_arg);
}

static void *workload(void *size)
{
    time_all_sorts(bench_integer(size));
    return NULL;
}

int main(int argc, char **argv)
{
    bench_confine();
    return bench_main(argc, argv, workload);
}
