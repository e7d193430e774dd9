/* A lock-free hash table that grows and shrinks, in shards. Its keys are hashes already. A zeroed
 * one is empty. All calls but ramie_table_clear() are made in a section. */
#pragma once

#include "space/set.h"

enum {
    RAMIE_SHARD_BITS = RAMIE_SIZED(3, 0),
    RAMIE_UNBORN = 2 /* in place of a set: its members are still in the older level */
};

typedef struct ramie_level {
    ramie_garbage garbage;
    size_t mask;
    _Atomic(struct ramie_level *) older; /* NULL once every bucket is born */
    ramie_set buckets[];
} ramie_level;

typedef struct ramie_table {
    struct ramie_shard {
        alignas(RAMIE_CACHE_LINE) _Atomic(ramie_level *) level;
        _Atomic int64_t count; /* it lags a little */
    } shards[1 << RAMIE_SHARD_BITS];
} ramie_table;

RAMIE_INLINE struct ramie_shard *ramie_table_shard(ramie_table *table, uint64_t key)
{
    return &table->shards[key >> 32 >> (32 - RAMIE_SHARD_BITS)];
}

/* Makes distinct keys of distinct numbers. */
RAMIE_INLINE uint64_t ramie_table_spread(uint64_t number)
{
    number *= UINT64_C(0x9e3779b97f4a7c15);
    return number ^ number >> 32;
}

void *ramie_table_find_unborn(ramie_level *level, uint64_t key);

RAMIE_INLINE void *ramie_table_find(ramie_table *table, uint64_t key)
{
    /* Sequentially consistent, for the same reason as a set's. */
    ramie_level *level = ramie_load(&ramie_table_shard(table, key)->level, seq_cst);
    uintptr_t word = level ? ramie_load(&level->buckets[key & level->mask], seq_cst) : 0;
    if (ramie_unlikely(word == RAMIE_UNBORN))
        return ramie_table_find_unborn(level, key);
    return ramie_members_find(ramie_members_of(word), key);
}

/* Starts to fetch as much of an item as holds a lane and its first slots. */
RAMIE_INLINE void ramie_item_prefetch(const void *item)
{
    for (size_t line = 0; line < 4; line++)
        __builtin_prefetch((const char *)item + line * RAMIE_CACHE_LINE);
}

/* Starts to fetch what a swap of `key` will need. */
RAMIE_INLINE void ramie_table_prefetch(ramie_table *table, uint64_t key)
{
    ramie_level *level = ramie_load(&ramie_table_shard(table, key)->level, seq_cst);
    if (level)
        __builtin_prefetch((void *)ramie_load(&level->buckets[key & level->mask], relaxed));
}

/* Roughly how many items it has. */
size_t ramie_table_count(ramie_table *table);

/* As ramie_set_swap(). Returns 0, -EEXIST or -ENOMEM. */
int ramie_table_swap(ramie_table *table, uint64_t key, void *expected, void *desired);

/* Visits once each item that is there throughout the call, until a visit returns true. Returns
 * whether one did. */
typedef bool ramie_item_visitor(void *item, void *context);
bool ramie_table_each(ramie_table *table, ramie_item_visitor *visit, void *context);

/* As ramie_set_clear(). */
void ramie_table_clear(ramie_table *table, void (*destroy)(ramie_garbage *));
