/* Each thread's stock of small blocks, for objects that come and go at every operation or that are
 * freed in bursts. A block may be freed on any thread, but only by the call that matches. */
#pragma once

#include "sys/memory.h"
#include "sys/thread.h"

enum {
    RAMIE_POOL_STEP = 16,
    RAMIE_LARGEST_POOLED = 256,
#ifdef RAMIE_STEERED
    RAMIE_POOL_LIMIT = 0 /* so that the test sees every allocation */
#else
    RAMIE_POOL_LIMIT = RAMIE_ASAN ? 0 : 1024 /* blocks of each size */
#endif
};

typedef struct ramie_pools {
    ramie_cache blocks[RAMIE_LARGEST_POOLED / RAMIE_POOL_STEP];
    ramie_cache lines[RAMIE_LARGEST_POOLED / RAMIE_CACHE_LINE];
} ramie_pools;

/* Frees a block that found no room, and gives the thread pools if it has none. */
void ramie_pool_overflow(void *block, size_t size, bool lines);

RAMIE_INLINE size_t ramie_pool_round(size_t size, bool lines)
{
    size_t step = lines ? RAMIE_CACHE_LINE : RAMIE_POOL_STEP;
    return (size + step - 1) & -step;
}

/* NULL if the calling thread has none for that size. */
RAMIE_INLINE ramie_cache *ramie_pool_for(size_t size, bool lines)
{
    ramie_pools *pools = ramie_this_thread()->pools;
    if (ramie_unlikely(!pools || size > RAMIE_LARGEST_POOLED))
        return NULL;
    return lines ? &pools->lines[(size - 1) / RAMIE_CACHE_LINE]
                 : &pools->blocks[(size - 1) / RAMIE_POOL_STEP];
}

RAMIE_INLINE void *ramie_pool_take(size_t size, bool lines)
{
    ramie_cache *pool = ramie_pool_for(size, lines);
    void *block = pool ? ramie_cache_take(pool) : NULL;
    if (ramie_likely(block))
        return block;
    return (lines ? ramie_alloc_lines : ramie_alloc)(ramie_pool_round(size, lines));
}

RAMIE_INLINE void ramie_pool_give(void *block, size_t size, bool lines)
{
    ramie_cache *pool = ramie_pool_for(size, lines);
    if (ramie_likely(pool && pool->count != RAMIE_POOL_LIMIT))
        ramie_cache_push(pool, block);
    else
        ramie_pool_overflow(block, ramie_pool_round(size, lines), lines);
}

/* As the calls of memory.h, but a free does not accept NULL. */
#define ramie_pool_alloc(size) ramie_pool_take(size, false)
#define ramie_pool_free(block, size) ramie_pool_give(block, size, false)
#define ramie_pool_alloc_lines(size) ramie_pool_take(size, true)
#define ramie_pool_free_lines(block, size) ramie_pool_give(block, size, true)
