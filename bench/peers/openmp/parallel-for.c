/* The loops, each with the schedule that suits it: static for even work, and else dynamic.
 *
 * flags: -fopenmp
 */
#include <omp.h>

#include "../../kernels/loops.h"

enum {
    BLOCK = 1000
};

static size_t block_end(const loop *job, size_t begin)
{
    return begin + BLOCK < job->count ? begin + BLOCK : job->count;
}

static void fill(const loop *job)
{
    bool skewed = job->work == RAMP || job->work == CLUSTER;
    omp_set_schedule(skewed ? omp_sched_dynamic : omp_sched_static, 0);
#pragma omp parallel for schedule(runtime)
    for (size_t begin = 0; begin < job->count; begin += BLOCK)
        fill_range(job, begin, block_end(job, begin));
}

static uint64_t sum(const loop *job)
{
    uint64_t total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total)
    for (size_t begin = 0; begin < job->count; begin += BLOCK)
        total += sum_range(job, begin, block_end(job, begin));
    return total;
}

int main(int argc, char **argv)
{
    omp_set_num_threads(bench_workers());
    time_all_loops(bench_size(argc, argv));
    return EXIT_SUCCESS;
}
