/* A lock-free sequence of words that is appended at its end and emptied anywhere.
 *
 *   0 -> an item     an append, to the first slot that is 0
 *   0 -> SEALED      the same, when all before it are dead; nothing can follow
 *   item -> item     its users, as they like
 *   item -> DEAD     one of them, who then calls ramie_log_vacate()
 *
 * The slots stand in chunks, so an item can be freed as soon as it is dead; a linked list of items
 * could unlink neither its last one, nor one in the middle without a walk.
 *
 * Every access to a slot or a link is sequentially consistent: it publishes or acquires the item,
 * and an appender that then looks elsewhere cannot miss someone who comes the other way. All calls
 * but those that make, unpin and clear are made in a section. */
#pragma once

#include "space/epoch.h"

enum {
    RAMIE_DEAD = 8,
    RAMIE_SEALED = 16
};

typedef struct ramie_chunk {
    ramie_garbage garbage; /* its link also serves ramie_log.spent */
    _Atomic(struct ramie_chunk *) next, previous;
    struct ramie_log *log; /* valid while one of its slots is not dead */
    uint64_t base;         /* the position of its first slot */
    _Atomic uint32_t pins; /* the log's own, and one for each that keeps a place in it */
    uint8_t capacity;
    _Atomic uint8_t filled; /* a hint: no slot before it is 0 */
    _Atomic uint8_t passed; /* a hint: every slot before it is dead */
    _Atomic bool spent;     /* every slot is dead, and it has a next */
    uint8_t lead;           /* bytes of its block that come before it */
    _Atomic uintptr_t slots[];
} ramie_chunk;

typedef struct ramie_log {
    _Atomic(ramie_chunk *) first, last; /* either may lag */
    _Atomic(ramie_garbage *) spent;     /* chunks that are still to be unlinked */
    _Atomic bool unlinking;             /* somebody is doing that; the others go on */
} ramie_log;

/* A slot: its chunk's address plus its offset. Never zero. */
typedef uintptr_t ramie_place;

RAMIE_INLINE ramie_chunk *ramie_chunk_of(ramie_place place)
{
    return (ramie_chunk *)(place & -(uintptr_t)RAMIE_CACHE_LINE);
}

RAMIE_INLINE unsigned ramie_offset_of(ramie_place place)
{
    return place % RAMIE_CACHE_LINE;
}

RAMIE_INLINE _Atomic uintptr_t *ramie_slot_at(ramie_place place)
{
    return &ramie_chunk_of(place)->slots[ramie_offset_of(place)];
}

RAMIE_INLINE uint64_t ramie_position_of(ramie_place place)
{
    return ramie_chunk_of(place)->base + ramie_offset_of(place);
}

RAMIE_INLINE ramie_place ramie_chunk_start(ramie_chunk *chunk)
{
    /* Acquire: pairs with ramie_log_peek(), whose sight of the dead slots it takes over. */
    return (ramie_place)chunk + ramie_load(&chunk->passed, acquire);
}

RAMIE_INLINE ramie_place ramie_log_start(ramie_log *log)
{
    return ramie_chunk_start(ramie_load(&log->first, seq_cst));
}

/* Moves `*place` on to the first item at or after it, and returns that; or to the end, and returns
 * 0. One more than a place is a valid start. */
RAMIE_INLINE uintptr_t ramie_log_peek(ramie_place *place)
{
    for (;;) {
        ramie_chunk *chunk = ramie_chunk_of(*place);
        unsigned offset = ramie_offset_of(*place);
        if (ramie_unlikely(offset == chunk->capacity)) {
            ramie_chunk *next = ramie_load(&chunk->next, seq_cst);
            if (!next)
                return 0;
            *place = ramie_chunk_start(next);
            continue;
        }
        uintptr_t word = ramie_load(&chunk->slots[offset], seq_cst);
        if (word != RAMIE_DEAD)
            return word == RAMIE_SEALED ? 0 : word;
        if (ramie_load(&chunk->passed, relaxed) == offset)
            ramie_store(&chunk->passed, (uint8_t)(offset + 1), release);
        ++*place;
    }
}

RAMIE_INLINE bool ramie_log_is_empty(ramie_log *log)
{
    ramie_place place = ramie_log_start(log);
    return !ramie_log_peek(&place);
}

/* False when memory runs out. */
bool ramie_log_init(ramie_log *log);

/* Allocates a zeroed struct of `size` bytes, a multiple of a cache line, that has a log at
 * `offset`, in one block with that log's first chunk. To free it, clear the log and unpin the chunk
 * at its end. */
void *ramie_log_new_within(uint8_t size, size_t offset);

int ramie_log_append_slowly(ramie_log *log, uintptr_t item, ramie_place *place);

/* Returns 0, -EPIPE if it is sealed, or -ENOMEM. */
RAMIE_INLINE int ramie_log_append(ramie_log *log, uintptr_t item, ramie_place *place)
{
    ramie_chunk *chunk = ramie_load(&log->last, seq_cst);
    /* Acquire and release: the slots before it are filled, for those who rely on the hint. */
    unsigned offset = ramie_load(&chunk->filled, acquire);
    uintptr_t unwritten = 0;
    if (ramie_unlikely(offset == chunk->capacity) ||
        ramie_unlikely(!ramie_cas(&chunk->slots[offset], &unwritten, item, seq_cst)))
        return ramie_log_append_slowly(log, item, place);
    ramie_store(&chunk->filled, (uint8_t)(offset + 1), release);
    *place = (ramie_place)chunk + offset;
    return 0;
}

bool ramie_log_vacate_slowly(ramie_chunk *chunk);

/* Follows the death of a slot. Returns whether that has rid the log of a chunk. */
RAMIE_INLINE bool ramie_log_vacate(ramie_place place)
{
    ramie_chunk *chunk = ramie_chunk_of(place);
    if (ramie_likely(ramie_offset_of(place) + 1 < chunk->capacity &&
                     ramie_load(ramie_slot_at(place + 1), seq_cst) != RAMIE_DEAD))
        return false;
    return ramie_log_vacate_slowly(chunk);
}

/* Kills a slot that nobody else may change. */
RAMIE_INLINE void ramie_log_remove(ramie_place place)
{
    ramie_store(ramie_slot_at(place), RAMIE_DEAD, seq_cst);
    ramie_log_vacate(place);
}

/* Seals it if it is empty, and returns whether it did. */
bool ramie_log_seal(ramie_log *log);

/* A place from which a peek finds the first item at or after `position`, which is not beyond the
 * end. It walks back from there. */
ramie_place ramie_log_seek(ramie_log *log, uint64_t position);

/* A chunk that was reached in this section stays readable, though not its links, until unpinned. */
static inline void ramie_chunk_pin(ramie_chunk *chunk)
{
    ramie_fetch_add(&chunk->pins, 1, relaxed);
}

void ramie_chunk_unpin(ramie_chunk *chunk);

/* For a log that nobody can reach. It leaves the items alone. */
void ramie_log_clear(ramie_log *log);
