#include "proof/heap.h"

#include "support/scenario.h"

#include <jemalloc/jemalloc.h>
#include <stdatomic.h>
#include <string.h>

enum {
    GRAIN = 64,
    POISON = 0xA5
};

/* Each block follows a grain that holds its size. */
static alignas(GRAIN) char arena[1 << 30];
static bool freed[sizeof arena / GRAIN];
static atomic_size_t used, in_use;

static size_t *size_of(void *block)
{
    return (size_t *)block - 1;
}

static size_t grains_for(size_t size)
{
    return (size + GRAIN - 1) / GRAIN;
}

void *mallocx(size_t size, int flags)
{
    size_t start = atomic_fetch_add(&used, (grains_for(size) + 1) * GRAIN) + GRAIN;
    CHECK(start + size < sizeof arena);
    *size_of(arena + start) = size;
    in_use += size;
    return memset(arena + start, flags & MALLOCX_ZERO ? 0 : POISON, size);
}

void sdallocx(void *ptr, size_t size, int)
{
    CHECK(!heap_was_freed(ptr));
    CHECK_EQ(size, *size_of(ptr));
    in_use -= size;
    memset(ptr, POISON, size);
    memset(&freed[((char *)ptr - arena) / GRAIN], true, grains_for(size));
}

void *rallocx(void *ptr, size_t size, int flags)
{
    size_t old = *size_of(ptr);
    void *moved = memcpy(mallocx(size, flags), ptr, old < size ? old : size);
    sdallocx(ptr, old, flags);
    return moved;
}

bool heap_was_freed(const volatile void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)arena;
    return offset < sizeof arena && freed[offset / GRAIN];
}

size_t heap_in_use(void)
{
    return in_use;
}
