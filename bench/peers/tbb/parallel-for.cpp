/* The loops, with the default partitioner.
 *
 * libraries: tbb
 */
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>

#include "../../kernels/loops.h"
#include "arena.hpp"

using range = tbb::blocked_range<size_t>;

static void fill(const loop *job)
{
    tbb::parallel_for(range(0, job->count),
                      [job](range part) { fill_range(job, part.begin(), part.end()); });
}

static uint64_t sum(const loop *job)
{
    auto add = [job](range part, uint64_t total) {
        return total + sum_range(job, part.begin(), part.end());
    };
    return tbb::parallel_reduce(range(0, job->count), uint64_t{0}, add, std::plus<>());
}

int main(int argc, char **argv)
{
    int64_t size = bench_size(argc, argv);
    run_in_arena([size] { time_all_loops(size); });
}
