/* CPU-heavy work, spread over the workers.
 *
 * These calls and ramie_fork_join() nest, and the functions that they run may wait. Each function
 * runs on the caller's fiber or on another with a stack as large; for a plain thread, on fibers
 * with the default stack. They inherit the caller's cancellation, and have all returned when the
 * call does. In a future's poll they run one after another, and may not wait. */
#ifndef RAMIE_PARALLEL_H
#define RAMIE_PARALLEL_H

#include <ramie/fork_join.h>

RAMIE_BEGIN_DECLS

/* A zero field means its default. */
typedef struct ramie_parallel_options {
    /* Bytes of `scratch`, which no other running function shares, also across a wait. They are
     * zeroed at first and then hold what an earlier call left. Default: `scratch` is NULL. */
    size_t scratch_size;
    /* The least size of the stacks that the functions run on. Default: the caller's. */
    size_t stack_size;
    /* Most indexes in one call of a loop's body. Default: adapts to the time that calls take. */
    size_t grain;
} ramie_parallel_options;

/* Calls `body` on ranges [begin, end) that together cover [0, count) once. `options` may be NULL.
 *
 * Returns 0. If a body returns anything else, or the caller is cancelled, no more bodies start, and
 * it returns the first such value or -ECANCELED. With no body called, it returns -EINVAL, an error
 * of ramie_spawn(), or -EDEADLK for a stack size in a future's poll. */
RAMIE_API int ramie_parallel_for(size_t count,
                                 int (*body)(void *arg, size_t begin, size_t end, void *scratch),
                                 void *arg, const ramie_parallel_options *options);

typedef struct ramie_reduction {
    size_t size;          /* of a total */
    const void *identity; /* the total of nothing; it is copied byte by byte */
    /* Adds the range to `total`, which covers the indexes just before it, if any. */
    int (*body)(void *arg, size_t begin, size_t end, void *total, void *scratch);
    /* Adds `later` to `total`, which covers the indexes just before it. It must be associative, and
     * need not be commutative. It is the last to see `later`, and frees what that owns. */
    void (*combine)(void *arg, void *total, void *later);
} ramie_reduction;

/* As ramie_parallel_for(), and stores the total of [0, count) in `result`, which does not overlap
 * the identity. After a failure that is the total of the bodies that ran. */
RAMIE_API int ramie_parallel_reduce(size_t count, const ramie_reduction *reduction, void *arg,
                                    void *result, const ramie_parallel_options *options);

/* An item is `item_size` bytes, which carry one element from each stage to the next. They are
 * zeroed at first, and are used again for later elements. */
typedef struct ramie_pipeline {
    size_t item_size;
    /* Most items that have been read and not yet written. Default: 8 for each worker. */
    size_t max_in_flight;
    /* One at a time. Fills the item and returns 1, or returns 0 at the end, or a negative error. */
    int (*read)(void *arg, void *item);
    /* Side by side. Returns 0, or anything else to fail. */
    int (*map)(void *arg, void *item, void *scratch);
    /* One at a time, in the order of reading. Returns 0, or anything else to fail. */
    int (*write)(void *arg, void *item);
    /* Optional. After a failure, gets each item that was read and never given to `write`. */
    void (*discard)(void *arg, void *item);
} ramie_pipeline;

/* Reads, maps and writes until the stream ends, and returns 0. As a plain loop would, it writes all
 * that comes before the earliest failure in the stream, and returns that failure; the stages that
 * are still running are then cancelled. Also returns -ECANCELED, -EINVAL, and the errors of
 * ramie_scope_open() and ramie_spawn(). */
RAMIE_API int ramie_parallel_map(const ramie_pipeline *pipeline, void *arg,
                                 const ramie_parallel_options *options);

RAMIE_END_DECLS

#endif
