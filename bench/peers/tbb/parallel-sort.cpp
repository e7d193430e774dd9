/* The same merge sort, through parallel_invoke.
 *
 * libraries: tbb
 */
#include <oneapi/tbb/parallel_invoke.h>

#include "../../kernels/sorts.h"
#include "arena.hpp"

static void fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg)
{
    /* The last one runs in place. */
    tbb::parallel_invoke([=] { right(right_arg); }, [=] { left(left_arg); });
}

int main(int argc, char **argv)
{
    int64_t size = bench_size(argc, argv);
    run_in_arena([size] { time_all_sorts(size); });
}
