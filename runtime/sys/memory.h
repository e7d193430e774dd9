/* All of the runtime's heap memory: jemalloc's if the program has linked it, else libc's. */
#pragma once

#include "sys/base.h"

#include <string.h>

/* Return NULL when memory runs out. `size` is above zero, and is given again to free. */
RAMIE_SHARED void *ramie_alloc(size_t size) __attribute__((malloc, alloc_size(1)));
RAMIE_SHARED void *ramie_alloc_zeroed(size_t size) __attribute__((malloc, alloc_size(1)));
RAMIE_SHARED void *ramie_realloc(void *block, size_t size) __attribute__((alloc_size(2)));
/* Accepts NULL. */
RAMIE_SHARED void ramie_free(void *block, size_t size);

/* Blocks that share no cache line with another. They are not zeroed. */
void *ramie_alloc_lines(size_t size) __attribute__((malloc, alloc_size(1)));
void ramie_free_lines(void *block, size_t size);

/* memset() to zero, for a constant size of a few lines: compilers would make a call for the whole.
 */
RAMIE_INLINE void ramie_clear(void *block, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += RAMIE_CACHE_LINE)
        memset((char *)block + at, 0, size - at < RAMIE_CACHE_LINE ? size - at : RAMIE_CACHE_LINE);
}

/* One thread's stock of free blocks of one size. A zeroed one is empty. */
typedef struct ramie_cache {
    struct ramie_cached {
        struct ramie_cached *next;
    } *top;
    size_t count;
} ramie_cache;

/* A stock would hide a use after free from AddressSanitizer. */
enum {
    RAMIE_CACHE_LIMIT = RAMIE_ASAN ? 0 : 16384
};

/* Returns NULL if the stock is empty. */
RAMIE_INLINE void *ramie_cache_take(ramie_cache *cache)
{
    struct ramie_cached *block = cache->top;
    if (ramie_likely(block)) {
        cache->top = block->next;
        cache->count--;
    }
    return block;
}

RAMIE_INLINE void ramie_cache_push(ramie_cache *cache, void *block)
{
    struct ramie_cached *cached = block;
    cached->next = cache->top;
    cache->top = cached;
    cache->count++;
}

/* These two are for blocks from ramie_alloc_lines(). */
RAMIE_INLINE void ramie_cache_give(ramie_cache *cache, void *block, size_t size)
{
    if (ramie_unlikely(cache->count == RAMIE_CACHE_LIMIT))
        ramie_free_lines(block, size);
    else
        ramie_cache_push(cache, block);
}

void ramie_cache_clear(ramie_cache *cache, size_t size);
