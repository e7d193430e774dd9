/* Reclamation by epochs (Fraser), for structures that are read without a lock.
 *
 * Invariant: what a thread reaches between ramie_epoch_enter() and ramie_epoch_leave() is not
 * destroyed before that leave. A section lasts one operation, may nest, and never switches. */
#pragma once

#include "sys/atomic.h"
#include "sys/pool.h"

/* A steered build has tiny structures, so that a few operations reach every edge of them. */
#if defined(RAMIE_STEERED) && !defined(RAMIE_FULL_SIZE)
#define RAMIE_SIZED(usual, tiny) (tiny)
#else
#define RAMIE_SIZED(usual, tiny) (usual)
#endif

/* Stands first in whatever can be retired. */
typedef struct ramie_garbage {
    struct ramie_garbage *next;
    void (*destroy)(struct ramie_garbage *garbage); /* runs outside any section, on any thread */
} ramie_garbage;

enum {
    RAMIE_IN_SECTION = 1,
    /* A thread collects once it has retired this many bytes. */
    RAMIE_COLLECT_AT = 32 << 10
};

/* One for each thread that has used a space. It is never freed, and a later thread reuses it. */
typedef struct ramie_participant {
    /* In a section: twice its epoch, plus RAMIE_IN_SECTION. Else the list of what the thread has
     * retired lately, which anyone may take, so that an idle thread holds nothing back. */
    alignas(RAMIE_CACHE_LINE) _Atomic uintptr_t state;
    _Atomic(struct ramie_batch *) aging; /* anyone may take these too */
    _Atomic uint64_t collected_at;       /* an epoch */
    _Atomic uint64_t appending;          /* a lane's key, or 0; see ramie_store_tuple() */
    _Atomic bool in_use;
    struct ramie_participant *next;

    /* Only its thread uses these. */
    alignas(RAMIE_CACHE_LINE) ramie_garbage *retired;
    size_t retired_bytes;
    unsigned depth;
    struct {
        struct ramie_lane *lane;
        const struct ramie_table *table;
        uint64_t key, epoch;
    } recent; /* see ramie_lane_find() */
} ramie_participant;

RAMIE_HIDDEN extern struct ramie_epochs {
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t now;
    _Atomic(ramie_participant *) participants;
} ramie_epochs;

/* The slow halves of the two functions below. Joining cannot fail. */
RAMIE_COLD ramie_participant *ramie_epoch_join(void);
void ramie_epoch_collect(ramie_participant *self);

RAMIE_INLINE ramie_participant *ramie_epoch_enter(void)
{
    ramie_participant *self = ramie_this_thread()->participant;
    if (ramie_unlikely(!self))
        self = ramie_epoch_join();
    if (ramie_likely(!self->depth++)) {
        /* Relaxed: an old epoch only holds the next one back. */
        uintptr_t state = ramie_load(&ramie_epochs.now, relaxed) * 2 + RAMIE_IN_SECTION;
        /* Sequentially consistent, as are the section's loads: whoever ends an epoch sees this, or
         * the section sees all that was unlinked before. */
        self->retired = (ramie_garbage *)ramie_exchange(&self->state, state, seq_cst);
    }
    return self;
}

RAMIE_INLINE void ramie_epoch_leave(ramie_participant *self)
{
    if (ramie_unlikely(--self->depth))
        return;
    /* Release: pairs with whoever ends an epoch or takes the list. */
    ramie_store(&self->state, (uintptr_t)self->retired, release);
    if (ramie_unlikely(self->retired_bytes >= RAMIE_COLLECT_AT))
        ramie_epoch_collect(self);
}

/* In a section: destroys, once no section can reach it, something that has been unlinked. */
RAMIE_INLINE void ramie_retire(ramie_garbage *garbage, size_t bytes,
                               void (*destroy)(ramie_garbage *))
{
    ramie_participant *self = ramie_this_thread()->participant;
    garbage->destroy = destroy;
    garbage->next = self->retired;
    self->retired = garbage;
    self->retired_bytes += bytes;
}

/* Destroys what any idle thread has retired, as far as open sections allow. If `patient`, it first
 * waits for those to end. Does nothing within a section. */
void ramie_epoch_flush(bool patient);
