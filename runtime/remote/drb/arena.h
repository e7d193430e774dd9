/* The memory of one request, counted against the request's own limit and the service's. */
#pragma once

#include "remote/buffer.h"

#include <ramie/remote.h>

#include <errno.h>

/* Ready once `allowance` is set and the rest zeroed. */
typedef struct ramie_drb_arena {
    ramie_arena blocks;
    size_t allowance;       /* bytes that may still be turned into credit */
    size_t credit;          /* bytes that may be charged at once */
    ramie_service *service; /* if set, further credit is reserved there */
    size_t reserved;
    int error;        /* of the last failure: -E2BIG, -ENOBUFS (the service's limit) or -ENOMEM */
    uint32_t streams; /* Marshal streams begun in it */
} ramie_drb_arena;

/* For what one request, reply or call-back may need. A small one never troubles the service. */
ramie_drb_arena ramie_drb_arena_for(ramie_service *service);

bool ramie_drb_raise_credit(ramie_drb_arena *arena, size_t size);

/* Counts memory that something else will hold, such as a tuple's copy of a linked string. */
static inline bool ramie_drb_charge(ramie_drb_arena *arena, size_t size)
{
    if (ramie_unlikely(size > arena->credit) && !ramie_drb_raise_credit(arena, size))
        return false;
    arena->credit -= size;
    return true;
}

/* Returns NULL, and sets `error`, on failure. */
static inline void *ramie_drb_allocate(ramie_drb_arena *arena, size_t size)
{
    if (!ramie_drb_charge(arena, size))
        return NULL;
    void *block = ramie_arena_alloc(&arena->blocks, size);
    if (ramie_unlikely(!block))
        arena->error = -ENOMEM;
    return block;
}

/* A new block of `size` bytes that begins with the first `kept` of `bytes`. */
void *ramie_drb_copy(ramie_drb_arena *arena, const void *bytes, size_t kept, size_t size);

void ramie_drb_arena_free(ramie_drb_arena *arena);
