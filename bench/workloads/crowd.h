/* The bench_crowd of blocking.h, on fibers. */
#ifndef BENCH_FIBER_CROWD_H
#define BENCH_FIBER_CROWD_H

#include "../harness/fibers.h"

static inline void bench_fibers(intptr_t count, void *(*caller)(void *))
{
    BENCH_CHECK(ramie_auto_active());
    for (intptr_t i = 0; i < count; i++)
        BENCH_CHECK(ramie_spawn(NULL, caller, bench_pointer(i)) == 0);
    BENCH_CHECK(ramie_stop(RAMIE_FOREVER) == 0);
}

#endif
