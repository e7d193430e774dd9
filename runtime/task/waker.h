/* Wakers, and the place where a future keeps one.
 *
 * A waker is the first member of whatever it wakes, and its references are that thing's. Most are
 * tasks, which have no room for a table of functions; any other kind is a ramie_relay. */
#pragma once

#include "sys/atomic.h"

#include <ramie/future.h>

struct ramie_waker {
    _Atomic uint32_t state;
    _Atomic uint32_t references; /* zero: it is static */
};

enum {
    RAMIE_WAKER_IS_TASK = 1, /* never changes */
    RAMIE_WAKER_WOKEN = 2,   /* since its latest poll began */
    RAMIE_WAKER_OWN = 4,     /* this bit and those above are its kind's */
};

typedef struct ramie_relay {
    ramie_waker waker;
    const struct ramie_relay_kind {
        /* Follows the wake that sets RAMIE_WAKER_WOKEN, on any thread. */
        void (*wake)(struct ramie_relay *relay);
        void (*destroy)(struct ramie_relay *relay);
    } * kind;
} ramie_relay;

/* The same two for tasks, whose every wake comes here. */
void ramie_task_wake(ramie_waker *waker);
void ramie_task_destroy(ramie_waker *waker);

/* Drops a reference; true if it was the last. */
RAMIE_INLINE bool ramie_waker_unreference(ramie_waker *waker)
{
    /* Acquire and release: every holder's use comes before the last one's destruction. A sole
     * holder has nobody to race with. */
    uint32_t references = ramie_load(&waker->references, acquire);
    return (references > 1 ? ramie_fetch_sub(&waker->references, 1, acq_rel) : references) == 1;
}

/* Before a poll: lets the next wake through, and returns the state as it was. */
RAMIE_INLINE uint32_t ramie_waker_rearm(ramie_waker *waker)
{
    /* Acquire: pairs with every wake so far, each of which wrote the word. */
    return ramie_fetch_and(&waker->state, ~(uint32_t)RAMIE_WAKER_WOKEN, acquire);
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
