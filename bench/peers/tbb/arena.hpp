/* oneTBB's set-up for the number of workers. */
#ifndef BENCH_TBB_ARENA_HPP
#define BENCH_TBB_ARENA_HPP

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include "../../harness/harness.h"

/* Runs `workload` in an arena whose threads are the caller and the other workers. */
template <typename Workload> void run_in_arena(const Workload &workload)
{
    tbb::task_arena(bench_workers()).execute(workload);
}

#endif
