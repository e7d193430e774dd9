/* Wakers, and the place where a future keeps one.
 *
 * A waker is the first member of whatever it wakes, and its references are that thing's. Most are
 * tasks, which have no room for a table of functions; any other kind is a ramie_relay. */
#pragma once

#include "sys/atomic.h"

#include <ramie/future.h>

/* The upper half counts references, and is zero in a static one. With the flags in the same word, a
 * wake and the release that follows it are one atomic operation. */
struct ramie_waker {
    _Atomic uint64_t word;
};

#define RAMIE_WAKER_REFERENCE (UINT64_C(1) << 32)

enum {
    RAMIE_WAKER_IS_TASK = 1, /* never changes */
    RAMIE_WAKER_WOKEN = 2,   /* since its latest poll began */
    RAMIE_WAKER_OWN = 4,     /* this flag and those above are its kind's */
};

typedef struct ramie_relay {
    ramie_waker waker;
    const struct ramie_relay_kind {
        /* Follows the wake that sets RAMIE_WAKER_WOKEN, on any thread. */
        void (*wake)(struct ramie_relay *relay);
        void (*destroy)(struct ramie_relay *relay);
    } *kind;
} ramie_relay;

/* The same two for tasks, whose every wake comes here. A wake takes `spent` off the word. */
void ramie_task_wake(ramie_waker *waker, uint64_t spent);
void ramie_task_destroy(ramie_waker *waker);

/* ramie_waker_wake(), then ramie_waker_release(). */
void ramie_waker_spend(ramie_waker *waker);

RAMIE_INLINE uint64_t ramie_waker_references(uint64_t word)
{
    return word / RAMIE_WAKER_REFERENCE;
}

/* ramie_waker_clone() of one that is not NULL. */
RAMIE_INLINE ramie_waker *ramie_waker_reference(ramie_waker *waker)
{
    /* Relaxed: the caller's own reference keeps it alive. */
    if (ramie_waker_references(ramie_load(&waker->word, relaxed)) &&
        ramie_unlikely(ramie_fetch_add(&waker->word, RAMIE_WAKER_REFERENCE, relaxed) > INT64_MAX))
        ramie_panic("a waker has too many clones");
    return waker;
}

/* Drops a reference; true if it was the last. */
RAMIE_INLINE bool ramie_waker_unreference(ramie_waker *waker)
{
    /* Acquire and release: every holder's use comes before the last one's destruction. A sole
     * holder has nobody to race with. */
    uint64_t word = ramie_load(&waker->word, acquire);
    if (ramie_waker_references(word) > 1)
        word = ramie_fetch_sub(&waker->word, RAMIE_WAKER_REFERENCE, acq_rel);
    return ramie_waker_references(word) == 1;
}

/* Before a poll: lets the next wake through. */
RAMIE_INLINE void ramie_waker_rearm(ramie_waker *waker)
{
    /* Acquire: pairs with every wake so far, each of which wrote the word. */
    ramie_fetch_and(&waker->word, ~(uint64_t)RAMIE_WAKER_WOKEN, acquire);
}

/* Holds the latest waker of one poller, for anyone to ring. A zeroed one is silent. */
typedef struct ramie_bell {
    _Atomic(ramie_waker *) listener;
} ramie_bell;

#define RAMIE_RUNG ((ramie_waker *)1)

/* Wakes the listener. The poller may free the bell as soon as it sees that it has rung. */
void ramie_bell_ring(ramie_bell *bell);

RAMIE_INLINE bool ramie_bell_has_rung(ramie_bell *bell)
{
    /* Acquire: pairs with the ring, so the poller sees all that came before it. */
    return ramie_load(&bell->listener, acquire) == RAMIE_RUNG;
}

/* Makes `waker` the listener and returns true, unless the bell has rung. */
bool ramie_bell_listen(ramie_bell *bell, ramie_waker *waker);

/* Forgets any ring, and makes `waker`, which may be NULL, the listener. */
void ramie_bell_reset(ramie_bell *bell, ramie_waker *waker);
