/* Any number of searchers catch a lane's index up at once. They agree on the place of each entry by
 * a compare-and-swap, and each links every entry, in order; linking one twice does nothing. So none
 * waits for another. Cells, links and `spoiled` are sequentially consistent: a writer adds to a
 * wide index and then looks for waiters, and a waiter files itself and then looks here. */
#include "space/index.h"

#include "space/claim.h"
#include "space/query.h"

#include <sys/mman.h>

enum {
    SPARE_ENTRIES = RAMIE_SIZED(24, 2),
    SPARE_CHUNKS = RAMIE_SIZED(8, 1),
    /* A larger index asks for huge pages: its misses in the TLB cost as much as those in the cache.
     */
    HUGE_BYTES = 4 << 20
};

#define IDLE_AFTER RAMIE_SECOND

void ramie_census_add(ramie_census *census, ramie_log *log)
{
    const ramie_chunk *chunk = NULL;
    for (ramie_place place = ramie_log_start(log); ramie_log_peek(&place); place++) {
        census->items++;
        census->chunks += ramie_chunk_of(place) != chunk;
        chunk = ramie_chunk_of(place);
    }
}

static size_t array_bytes(const ramie_index *index)
{
    return ((size_t)index->capacity + 1) * (sizeof *index->entries + sizeof *index->resumes) +
           ((size_t)index->mask + 1) * sizeof *index->cells;
}

static void *allocate_arrays(size_t size)
{
    if (size < HUGE_BYTES)
        return ramie_alloc_zeroed(size);
    void *arrays = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arrays == MAP_FAILED)
        return NULL;
    (void)madvise(arrays, size, MADV_HUGEPAGE);
    return arrays;
}

static void free_arrays(void *arrays, size_t size)
{
    if (size < HUGE_BYTES)
        ramie_free(arrays, size);
    else
        munmap(arrays, size);
}

/* Whether an entry pins its chunk, which in a lane's index only the first in that chunk does. */
static bool pins(const ramie_index *index, uint32_t entry, ramie_place place)
{
    return index->is_wide ||
           ramie_chunk_of(place) !=
               ramie_chunk_of(ramie_load(&index->entries[entry - 1].place, relaxed));
}

static void destroy_index(ramie_garbage *garbage)
{
    ramie_index *index = (ramie_index *)garbage;
    for (uint32_t entry = 1; entry <= index->capacity; entry++) {
        ramie_place place = ramie_load(&index->entries[entry].place, relaxed);
        if (!place)
            break;
        if (entry + RAMIE_INDEX_BATCH <= index->capacity)
            __builtin_prefetch(ramie_chunk_of(ramie_load(
                                   &index->entries[entry + RAMIE_INDEX_BATCH].place, relaxed)),
                               1);
        if (pins(index, entry, place))
            ramie_chunk_unpin(ramie_chunk_of(place));
    }
    free_arrays(index->entries, array_bytes(index));
    ramie_free_lines(index, sizeof *index);
}

static ramie_index *new_index(uint64_t shape, bool is_wide, ramie_census census)
{
    size_t capacity = census.items + census.items / 2 + SPARE_ENTRIES;
    ramie_index *index = capacity <= INT32_MAX ? ramie_alloc_lines(sizeof *index) : NULL;
    if (!index)
        return NULL;
    *index = (ramie_index){.shape = shape,
                           .capacity = (uint32_t)capacity,
                           .mask = UINT32_MAX >> __builtin_clz((uint32_t)(capacity + capacity / 4)),
                           .is_wide = is_wide,
                           .checked_at = ramie_now(),
                           .patience = (int64_t)(census.chunks - census.chunks / 4 + SPARE_CHUNKS)};
    if (!(index->entries = allocate_arrays(array_bytes(index)))) {
        ramie_free_lines(index, sizeof *index);
        return NULL;
    }
    index->resumes = (_Atomic uint64_t *)(index->entries + capacity + 1);
    index->cells = index->resumes + capacity + 1;
    return index;
}

void ramie_indexes_spoil(ramie_indexes *indexes, ramie_index *index)
{
    ramie_store(&index->spoiled, true, seq_cst);
    if (!ramie_set_swap(&indexes->by_shape, index->shape, index, NULL))
        ramie_retire(&index->garbage, array_bytes(index), destroy_index);
}

ramie_index *ramie_indexes_find(ramie_indexes *indexes, uint64_t shape)
{
    ramie_index *index = ramie_members_find(ramie_set_members(&indexes->by_shape), shape);
    if (index && ramie_load(&index->spoiled, seq_cst)) {
        ramie_indexes_spoil(indexes, index);
        return NULL;
    }
    if (index && !ramie_load(&index->used, relaxed))
        ramie_store(&index->used, true, relaxed);
    return index;
}

/* Tuples that stay wear no index out, so each new shape looks for shapes that are out of use. */
static void spoil_idle(ramie_indexes *indexes, ramie_time now)
{
    ramie_members *members = ramie_set_members(&indexes->by_shape);
    for (size_t i = 0; members && i < members->count; i++) {
        ramie_index *index = members->all[i].item;
        if (now - ramie_load(&index->checked_at, relaxed) < IDLE_AFTER)
            continue;
        ramie_store(&index->checked_at, now, relaxed);
        if (!ramie_exchange(&index->used, false, relaxed))
            ramie_indexes_spoil(indexes, index);
    }
}

ramie_index *ramie_indexes_add(ramie_indexes *indexes, uint64_t shape, bool is_wide,
                               ramie_census census)
{
    ramie_index *index = new_index(shape, is_wide, census);
    if (!index)
        return NULL;
    spoil_idle(indexes, ramie_load(&index->checked_at, relaxed));
    if (!ramie_set_swap(&indexes->by_shape, shape, NULL, index))
        return index;
    destroy_index(&index->garbage);
    return NULL;
}

void ramie_indexes_age(ramie_indexes *indexes)
{
    ramie_members *members = ramie_set_members(&indexes->by_shape);
    for (size_t i = 0; members && i < members->count; i++) {
        ramie_index *index = members->all[i].item;
        if (ramie_fetch_sub(&index->patience, 1, relaxed) <= 1)
            ramie_indexes_spoil(indexes, index);
    }
}

void ramie_indexes_clear(ramie_indexes *indexes)
{
    ramie_set_clear(&indexes->by_shape, destroy_index);
}

/* Returns the first entry of the chain for `hash`. If there is none, `entry` becomes that, unless
 * it is 0. There are more cells than entries, so the probing ends. */
RAMIE_INLINE uint32_t find_chain(ramie_index *index, uint64_t hash, uint32_t entry)
{
    uint64_t tag = hash >> 32 << 32;
    for (uint64_t at = hash;; at++) {
        _Atomic uint64_t *cell = &index->cells[at & index->mask];
        uint64_t word = ramie_load(cell, seq_cst);
        if (!word && (!entry || ramie_cas(cell, &word, tag | entry, seq_cst)))
            return entry;
        if (word >> 32 << 32 == tag)
            return (uint32_t)word;
    }
}

uint32_t ramie_index_chain(ramie_index *index, uint64_t hash)
{
    return find_chain(index, hash, 0);
}

static void link_entry(ramie_index *index, uint32_t entry, uint64_t hash)
{
    uint32_t first = find_chain(index, hash, entry);
    if (first == entry)
        return;
    /* Acquire and release: the hint names an entry that is in the chain. */
    uint32_t at = ramie_load(&index->entries[first].last, acquire);
    for (at = at ? at : first; index->is_wide || at < entry;) {
        uint32_t next = ramie_load(&index->entries[at].next, seq_cst);
        if (!next && ramie_cas(&index->entries[at].next, &next, entry, seq_cst)) {
            ramie_store(&index->entries[first].last, entry, release);
            return;
        }
        at = next;
    }
}

static void link_all(ramie_index *index, ramie_additions *additions, uint64_t seed)
{
    uint64_t hashes[RAMIE_INDEX_BATCH];
    uint32_t count = additions->count;
    for (uint32_t i = 0; i < count; i++) {
        const struct ramie_addition *added = &additions->all[i];
        ramie_store(&index->entries[added->entry].tuple, added->tuple, relaxed);
        hashes[i] = ramie_shape_hash(index->shape, added->tuple->columns, seed);
        __builtin_prefetch(&index->cells[hashes[i] & index->mask], 1);
    }
    for (uint32_t i = 0; i < count; i++)
        link_entry(index, additions->all[i].entry, hashes[i]);
    additions->count = 0;
}

bool ramie_index_add(ramie_index *index, ramie_additions *additions, uint64_t seed)
{
    uint32_t entry = ramie_fetch_add(&index->count, additions->count, relaxed);
    if (entry + additions->count > index->capacity)
        return false;
    for (uint32_t i = 0; i < additions->count; i++) {
        struct ramie_addition *added = &additions->all[i];
        ramie_chunk_pin(ramie_chunk_of(added->place));
        added->entry = ++entry;
        /* Relaxed: linking publishes it. */
        ramie_store(&index->entries[entry].place, added->place, relaxed);
        ramie_store(&index->entries[entry].lane_key, ramie_lane_of(added->place)->key, relaxed);
    }
    link_all(index, additions, seed);
    return true;
}

/* Agrees on the place of `entry`, proposing `*place`, and moves that past the one agreed on.
 * Returns the tuple there, or NULL if it is dead by now. */
static ramie_tuple *enter(ramie_index *index, uint32_t entry, ramie_log *log, ramie_place *place)
{
    ramie_place agreed = 0;
    if (ramie_cas(&index->entries[entry].place, &agreed, *place, seq_cst)) {
        agreed = *place;
        if (pins(index, entry, agreed))
            ramie_chunk_pin(ramie_chunk_of(agreed));
    }
    *place = ramie_chunk_of(agreed) == ramie_chunk_of(*place)
                 ? agreed + 1
                 : ramie_log_seek(log, ramie_position_of(agreed) + 1);
    return ramie_tuple_in(ramie_load(ramie_slot_at(agreed), seq_cst));
}

bool ramie_index_catch_up(ramie_index *index, ramie_log *log, uint64_t seed)
{
    /* Acquire and release: the entries up to the count are linked. */
    uint32_t count = ramie_load(&index->count, acquire);
    ramie_place last = ramie_load(&index->entries[count].place, relaxed);
    ramie_place place =
        last ? ramie_log_seek(log, ramie_position_of(last) + 1) : ramie_log_start(log);
    ramie_additions additions;
    additions.count = 0;
    while (ramie_log_peek(&place)) {
        if (count == index->capacity)
            return false;
        do {
            const ramie_tuple *tuple = enter(index, ++count, log, &place);
            if (tuple)
                ramie_additions_push(&additions, 0, tuple)->entry = count;
        } while (additions.count < RAMIE_INDEX_BATCH && count < index->capacity &&
                 ramie_log_peek(&place));
        link_all(index, &additions, seed);
        if (ramie_load(&index->count, relaxed) < count)
            ramie_store(&index->count, count, release);
    }
    return true;
}
