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

/* Wakes the listener. The poller may free the bell as soon as it sees that it has rung. */
void ramie_bell_ring(ramie_bell *bell);

/* Once these report a ring, the poller sees all that came before it. Listening makes `waker` the
 * listener and returns true, unless the bell has rung. */
bool ramie_bell_has_rung(ramie_bell *bell);
bool ramie_bell_listen(ramie_bell *bell, ramie_waker *waker);

/* Forgets any ring, and makes `waker`, which may be NULL, the listener. */
void ramie_bell_reset(ramie_bell *bell, ramie_waker *waker);
