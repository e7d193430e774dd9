/* Indexes: from the hash of the fields that a shape fixes to the places of the tuples that have it.
 *
 * An index is a cache. Nothing is removed from it and it never grows: it is spoiled when it is full
 * or most of its chunks are gone, and whoever next needs one builds another. That costs a constant
 * for each tuple, spares takers from telling any index, and frees an index that is not used.
 *
 * All calls but ramie_indexes_clear() are made in a section. */
#pragma once

#include "space/log.h"
#include "space/set.h"

#include <ramie/time.h>
#include <ramie/value.h>

enum {
    RAMIE_INDEX_BATCH = 32
};

/* Entries are numbered from 1. Those with one hash form a chain, which begins with the first for
 * ever; a later one that is dead may be passed over. */
typedef struct ramie_entry {
    _Atomic ramie_place place;
    /* Only to prefetch, while the slot is on its way. The key is set in a wide index. */
    _Atomic(const void *) tuple;
    _Atomic uint64_t lane_key;
    _Atomic uint32_t next;
    _Atomic uint32_t last; /* a hint, in the first of a chain */
} ramie_entry;

typedef struct ramie_index {
    ramie_garbage garbage;
    uint64_t shape;
    uint32_t capacity, mask;
    ramie_entry *entries;
    _Atomic uint64_t *cells; /* half of a hash, then the first entry of its chain */
    /* For the first entry of a chain: a count of returns, then an entry. While the count stands,
     * every tuple up to that entry is dead or leased. */
    _Atomic uint64_t *resumes;
    bool
        is_wide; /* it spans lanes, and writers add to it; else searchers do, in the lane's order */
    _Atomic bool has_resumes;
    _Atomic bool complete; /* for a wide one: it has the tuples that were written before it */
    _Atomic bool spoiled;  /* it may lack some */
    _Atomic bool used;     /* since `checked_at` */
    _Atomic ramie_time checked_at;

    alignas(RAMIE_CACHE_LINE) _Atomic uint32_t count; /* linked or, in a wide one, handed out */
    _Atomic int64_t patience;                         /* chunks that may yet go */
} ramie_index;

/* Those of one lane, or of all lanes of one length. */
typedef struct ramie_indexes {
    ramie_set by_shape;
    _Atomic uint32_t returns; /* of leased tuples; it moves after the slot has changed */
} ramie_indexes;

/* What an index is to start with. */
typedef struct ramie_census {
    size_t items, chunks;
} ramie_census;

void ramie_census_add(ramie_census *census, ramie_log *log);

/* Returns NULL if there is none that is unspoiled. */
ramie_index *ramie_indexes_find(ramie_indexes *indexes, uint64_t shape);

/* Publishes an empty one. Returns NULL if memory runs out, or if someone else was quicker. */
ramie_index *ramie_indexes_add(ramie_indexes *indexes, uint64_t shape, bool is_wide,
                               ramie_census census);

void ramie_indexes_spoil(ramie_indexes *indexes, ramie_index *index);

/* A chunk has gone. */
void ramie_indexes_age(ramie_indexes *indexes);

void ramie_indexes_clear(ramie_indexes *indexes);

/* The first entry of the chain for `hash`, or 0. A chain may also hold other hashes' tuples. */
uint32_t ramie_index_chain(ramie_index *index, uint64_t hash);

/* Adds to a lane's index all that the lane has gained. False if they do not fit. */
bool ramie_index_catch_up(ramie_index *index, ramie_log *log, uint64_t seed);

/* Tuples that are added together, so that their waits for memory overlap. */
typedef struct ramie_additions {
    uint32_t count;
    struct ramie_addition {
        ramie_place place;
        const ramie_tuple *tuple;
        uint32_t entry;
    } all[RAMIE_INDEX_BATCH];
} ramie_additions;

RAMIE_INLINE void ramie_prefetch_tuple(const void *tuple)
{
    __builtin_prefetch(tuple);
    __builtin_prefetch((const char *)tuple + RAMIE_CACHE_LINE);
    __builtin_prefetch((const char *)tuple + 2 * RAMIE_CACHE_LINE - 1);
}

RAMIE_INLINE struct ramie_addition *
ramie_additions_push(ramie_additions *additions, ramie_place place, const ramie_tuple *tuple)
{
    ramie_prefetch_tuple(tuple);
    additions->all[additions->count] = (struct ramie_addition){.place = place, .tuple = tuple};
    return &additions->all[additions->count++];
}

/* Adds them to a wide index, and leaves none. False if they do not fit. */
bool ramie_index_add(ramie_index *index, ramie_additions *additions, uint64_t seed);
