/* An order that no cache or prefetcher foresees. */
#ifndef BENCH_SHUFFLE_H
#define BENCH_SHUFFLE_H

#include "harness.h"

/* The numbers below `count`, in a fixed random order. Free them with free(). */
static inline int64_t *bench_shuffled(int64_t count)
{
    int64_t *order = (int64_t *)calloc((size_t)count, sizeof(int64_t));
    BENCH_CHECK(order != NULL);
    unsigned short state[3] = {1, 2, 3};
    for (int64_t i = 0; i < count; i++) {
        int64_t other = nrand48(state) % (i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

#endif
