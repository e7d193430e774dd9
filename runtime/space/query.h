/* A pattern, as the in-process space looks at it. */
#pragma once

#include "space/tuple.h"

/* A shape says which columns a pattern fixes: a bit for each of the first 48, and above those the
 * number of the last one that it fixes beyond them, or 0. */
enum {
    RAMIE_FIXES_HEAD = 1,
    RAMIE_SHAPE_BITS = 48
};

/* Tuples are grouped by length and kind. This number is that of a pattern for all groups. */
#define RAMIE_EVERY_GROUP UINT32_MAX

/* Lets the owner of a predicate know when other threads have stopped calling it. */
typedef struct ramie_guard {
    _Atomic uint32_t callers;
    _Atomic bool shut;
} ramie_guard;

typedef struct ramie_query {
    const ramie_value *columns;
    uint32_t width;
    uint32_t group;
    uint64_t shape;
    uint64_t head_hash; /* if the shape fixes the head */
    ramie_guard *guard; /* if other threads may call its predicates */
} ramie_query;

RAMIE_INLINE uint32_t ramie_group_number(unsigned kind, uint32_t length)
{
    return 2 * length + (kind == RAMIE_KIND_MAP && length);
}

RAMIE_INLINE uint64_t ramie_head_hash(const ramie_value *columns, size_t length, uint64_t seed)
{
    return ramie_likely(length) ? ramie_hash(columns, seed) : seed;
}

RAMIE_INLINE void ramie_query_init(ramie_query *query, unsigned kind, uint32_t length,
                                   const ramie_value *columns, uint64_t seed)
{
    if (ramie_unlikely(kind == RAMIE_KIND_ANY)) {
        *query = (ramie_query){.group = RAMIE_EVERY_GROUP};
        return;
    }
    uint32_t width = (uint32_t)ramie_column_count(kind, length);
    uint64_t near = !width, far = 0;
    for (uint32_t i = 0; i < width; i++) {
        if (!ramie_is_literal(&columns[i]))
            continue;
        if (ramie_likely(i < RAMIE_SHAPE_BITS))
            near |= (uint64_t)1 << i;
        else
            far = i;
    }
    *query = (ramie_query){
        .columns = columns,
        .width = width,
        .group = ramie_group_number(kind, length),
        .shape = near | far << RAMIE_SHAPE_BITS,
        .head_hash = near & RAMIE_FIXES_HEAD ? ramie_head_hash(columns, length, seed) : 0};
}

/* Hashes the columns that a shape fixes, other than the head. */
RAMIE_INLINE uint64_t ramie_shape_hash(uint64_t shape, const ramie_value *columns, uint64_t hash)
{
    uint64_t far = shape >> RAMIE_SHAPE_BITS;
    uint64_t near = (shape ^ far << RAMIE_SHAPE_BITS) & ~(uint64_t)RAMIE_FIXES_HEAD;
    for (; near; near &= near - 1)
        hash = ramie_hash(&columns[__builtin_ctzll(near)], hash);
    return ramie_unlikely(far) ? ramie_hash(&columns[far], hash) : hash;
}

/* For a tuple of the query's group. False once its guard is shut. */
RAMIE_INLINE bool ramie_query_matches(const ramie_query *query, const ramie_tuple *tuple)
{
    ramie_guard *guard = query->guard;
    bool matches = true;
    if (ramie_unlikely(guard)) {
        /* Sequentially consistent: this sees it shut, or ramie_guard_shut() sees this caller. */
        ramie_fetch_add(&guard->callers, 1, seq_cst);
        matches = !ramie_load(&guard->shut, seq_cst);
    }
    for (uint32_t i = 0; matches && i < query->width; i++)
        matches = ramie_matches(&tuple->columns[i], &query->columns[i]);
    if (ramie_unlikely(guard))
        ramie_fetch_sub(&guard->callers, 1, release);
    return matches;
}
