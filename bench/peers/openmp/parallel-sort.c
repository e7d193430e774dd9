/* The same merge sort, through tasks.
 *
 * flags: -fopenmp
 */
#include "../../kernels/sorts.h"

static void fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg)
{
#pragma omp taskgroup
    {
#pragma omp task
        right(right_arg);
        left(left_arg);
    }
}

int main(int argc, char **argv)
{
    int64_t size = bench_size(argc, argv);
#pragma omp parallel num_threads(bench_workers())
#pragma omp single
    time_all_sorts(size);
    return EXIT_SUCCESS;
}
