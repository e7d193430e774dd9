/* What Ramie's workloads share: calls that end the run when they fail. */
#ifndef BENCH_FIBERS_H
#define BENCH_FIBERS_H

#include <ramie.h>
#include <sched.h>

#include "harness.h"

/* An integer as a fiber's argument or result. */
static inline void *bench_pointer(int64_t value)
{
    return (void *)(intptr_t)value;
}

static inline int64_t bench_integer(const void *pointer)
{
    return (intptr_t)pointer;
}

static inline ramie_fiber *bench_spawn(void *(*function)(void *), void *argument)
{
    ramie_fiber *fiber;
    BENCH_CHECK(ramie_spawn(&fiber, function, argument) == 0);
    return fiber;
}

/* Returns the fiber's result as an integer. */
static inline int64_t bench_join(ramie_fiber *fiber)
{
    void *result;
    BENCH_CHECK(ramie_join(fiber, &result, RAMIE_FOREVER) == 0);
    return bench_integer(result);
}

/* Runs `count` fibers at once, each as function(argument), and returns the sum of their results. */
static inline int64_t bench_run_fibers(int count, void *(*function)(void *), void *argument)
{
    ramie_fiber **fibers = (ramie_fiber **)calloc((size_t)count, sizeof(ramie_fiber *));
    BENCH_CHECK(fibers != NULL);
    for (int i = 0; i < count; i++)
        fibers[i] = bench_spawn(function, argument);
    int64_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += bench_join(fibers[i]);
    free(fibers);
    return sum;
}

/* Leaves the process as many CPUs as it has workers, so that a spare thread finds none free. */
static inline void bench_confine(void)
{
    cpu_set_t cpus;
    BENCH_CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    for (int cpu = 0; CPU_COUNT(&cpus) > bench_workers(); cpu++)
        CPU_CLR(cpu, &cpus);
    BENCH_CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

/* A whole main(): runs `workload` on a fiber, with the size as its integer argument. */
static inline int bench_main(int argc, char **argv, void *(*workload)(void *))
{
    bench_join(bench_spawn(workload, bench_pointer(bench_size(argc, argv))));
    return EXIT_SUCCESS;
}

#endif
