/* jemalloc is reached through weak symbols: a library that lists it as needed would replace its
 * host's malloc, and could not be loaded by dlopen. */
#include "sys/memory.h"

#include "sys/steer.h"

#include <jemalloc/jemalloc.h>
#include <stdlib.h>

#pragma weak mallocx
#pragma weak rallocx
#pragma weak sdallocx

#define LINE_FLAGS MALLOCX_LG_ALIGN(6)
static_assert(RAMIE_CACHE_LINE == 1 << 6, "LINE_FLAGS aligns to a cache line");

void *ramie_alloc(size_t size)
{
    if (ramie_steer_allocation())
        return NULL;
    return mallocx ? mallocx(size, 0) : malloc(size);
}

void *ramie_alloc_zeroed(size_t size)
{
    if (ramie_steer_allocation())
        return NULL;
    return mallocx ? mallocx(size, MALLOCX_ZERO) : calloc(1, size);
}

void *ramie_realloc(void *block, size_t size)
{
    if (!block)
        return ramie_alloc(size);
    if (ramie_steer_allocation())
        return NULL;
    return rallocx ? rallocx(block, size, 0) : realloc(block, size);
}

static void release(void *block, size_t size, int flags)
{
    if (sdallocx && block)
        sdallocx(block, size, flags);
    else
        free(block);
}

void ramie_free(void *block, size_t size)
{
    release(block, size, 0);
}

void *ramie_alloc_lines(size_t size)
{
    if (ramie_steer_allocation())
        return NULL;
    if (mallocx)
        return mallocx(size, LINE_FLAGS);
    return aligned_alloc(RAMIE_CACHE_LINE, (size + RAMIE_CACHE_LINE - 1) & -RAMIE_CACHE_LINE);
}

void ramie_free_lines(void *block, size_t size)
{
    release(block, size, LINE_FLAGS);
}

void ramie_cache_clear(ramie_cache *cache, size_t size)
{
    for (void *block; (block = ramie_cache_take(cache));)
        ramie_free_lines(block, size);
}
