/* What parallel loops and the parallel map share. */
#pragma once

#include "sys/memory.h"

#include <ramie/parallel.h>

/* No allocator has more, and sums of a few such sizes cannot overflow. */
#define RAMIE_MAX_BLOCK ((size_t)1 << 56)

/* Checks `options`, which may be NULL, and fills in the caller's stack size if that is larger.
 * Returns 0 or -EINVAL. */
int ramie_parallel_choose(const ramie_parallel_options *options, ramie_parallel_options *chosen);

/* False when memory runs out. Free it with ramie_free(). */
static inline bool ramie_scratch_new(const ramie_parallel_options *options, void **scratch)
{
    *scratch = options->scratch_size ? ramie_alloc_zeroed(options->scratch_size) : NULL;
    return *scratch || !options->scratch_size;
}
