/* The bench_crowd of blocking.h, on a thread for each caller, with as many CPUs as Ramie has
 * workers and stacks of a fiber's size. */
#ifndef BENCH_THREAD_CROWD_H
#define BENCH_THREAD_CROWD_H

#include "../../harness/harness.h"

#include <pthread.h>
#include <sched.h>

static inline void bench_threads(intptr_t count, void *(*caller)(void *))
{
    cpu_set_t cpus;
    BENCH_CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    for (int cpu = 0; CPU_COUNT(&cpus) > bench_workers(); cpu++)
        CPU_CLR(cpu, &cpus);
    BENCH_CHECK(sched_setaffinity(0, sizeof cpus, &cpus) == 0);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_t *threads = calloc((size_t)count, sizeof *threads);
    BENCH_CHECK(threads != NULL);
    for (intptr_t i = 0; i < count; i++)
        BENCH_CHECK(pthread_create(&threads[i], &attributes, caller, (void *)i) == 0);
    for (intptr_t i = 0; i < count; i++)
        BENCH_CHECK(pthread_join(threads[i], NULL) == 0);
    free(threads);
}

#endif
