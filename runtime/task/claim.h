/* A wait of the wait protocol, made pollable: cases and a deadline, of which at most one takes
 * effect. It is on the heap because lock-free primitives may hold its waiter after the wait. */
#pragma once

#include "sched/wait.h"
#include "task/waker.h"

typedef struct ramie_claim {
    ramie_waiter waiter;
    ramie_wait wait;
    ramie_bell bell; /* the waiter's wake rings it */
    uint32_t owned;
    bool timed; /* a timer follows the cases */
    bool pending;
    ramie_case cases[];
} ramie_claim;

/* A wait on `count` cases: those at `borrowed` or, if that is NULL, the claim's own, which the
 * caller fills in. Returns NULL when memory runs out. */
ramie_claim *ramie_claim_new(ramie_case *borrowed, uint32_t count, ramie_time deadline);

/* Polls it, or with no waker withdraws it. Returns RAMIE_PENDING; or else the index of the case
 * that took effect, -ETIMEDOUT, -ECANCELED or a timer's error, after which it can only be freed. */
int ramie_claim_poll(ramie_claim *claim, ramie_waker *waker);

/* For a claim that is not pending. */
static inline void ramie_claim_free(ramie_claim *claim)
{
    ramie_waiter_release(&claim->waiter);
}

/* The polls of ramie_future_case() and ramie_future_sleep_until(). Until a slot has a claim of its
 * own, a race may wait in its place. */
int ramie_future_poll_case(ramie_future *future, ramie_waker *waker);
int ramie_future_poll_sleep(ramie_future *future, ramie_waker *waker);
