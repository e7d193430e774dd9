/* What the workloads of the tuple space share. */
#ifndef BENCH_SPACES_H
#define BENCH_SPACES_H

#include "../harness/fibers.h"
#include "../harness/shuffle.h"

#define WRITE(space, ...)                                                                          \
    BENCH_CHECK(ramie_space_write(space, RAMIE_TUPLE(__VA_ARGS__), RAMIE_FOREVER) == 0)
#define TAKE(space, ...)                                                                           \
    BENCH_CHECK(ramie_space_take(space, RAMIE_TUPLE(__VA_ARGS__), RAMIE_FOREVER) == 0)

static inline ramie_space *bench_space(void)
{
    ramie_space *space;
    BENCH_CHECK(ramie_space_new(&space) == 0);
    return space;
}

/* Writes and takes (`head`, i) for each i below `count`. */
static inline void bench_write_and_take(ramie_space *space, const char *head, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t taken;
        WRITE(space, head, i);
        TAKE(space, head, &taken);
        BENCH_CHECK(taken == i);
    }
}

#endif
