/* Computation that no compiler can shorten. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include "../harness/harness.h"

/* A step takes about a nanosecond. */
static inline uint64_t bench_churn(uint64_t value, size_t steps)
{
    for (; steps > 0; steps--)
        value = (value ^ (value >> 29)) * 0xBF58476D1CE4E5B9U + 1;
    return value;
}

#endif
