/* The heart of the wait protocol: the word that decides what ends a wait.
 *
 *   closed -> ticket       the owner opens a wait; a ticket is odd and is never used twice
 *   ticket -> CLAIMED      whoever completes one of its cases (or an even token of their own)
 *   ticket -> EXPIRED      the timer
 *   ticket -> CANCELLED    the canceller
 *   ticket -> RETRY        the owner on finding a case ready, or whoever has only a hint for it
 *
 * Invariant: one compare-and-swap leaves the ticket. If the owner won it, nothing more happens.
 * Anyone else who wins it owes exactly one wake, and the wait lasts until that wake arrives. So
 * between claim and wake the winner may use the cases and whatever they point to, with no lock. */
#pragma once

#include "sys/atomic.h"

#include <ramie/select.h>

typedef struct ramie_waiter ramie_waiter;

/* What a waiter wakes: a fiber, a plain thread, a stackless task or a host's scheduler. */
typedef struct ramie_target {
    /* Delivers the wake, on any thread and under no lock. It may come before `block`. */
    void (*wake)(ramie_waiter *waiter);
    /* Returns once the wake has arrived, or once it has itself claimed the waiter as EXPIRED. NULL
     * for a target that is only called back, such as a task. */
    void (*block)(ramie_waiter *waiter, ramie_time deadline);
    /* Lets others run. NULL where `block` is. */
    void (*yield)(ramie_waiter *waiter);
    /* Frees the waiter and whatever contains it, after its last release. */
    void (*destroy)(ramie_waiter *waiter);
    /* What replaces a fiber's target while it holds a pthread lock, and what that has replaced. */
    const struct ramie_target *locked, *unlocked;
} ramie_target;

struct ramie_waiter {
    _Atomic uintptr_t word;
    uintptr_t ticket;   /* of the latest wait; the owner writes it before it arms any case */
    ramie_case *winner; /* written by the claimer, read by the owner after the wake */
    const ramie_target *target;
    _Atomic uint32_t references; /* zero: it is not on the heap, and cannot be retained */
    _Atomic uint32_t signal;     /* the target's own */
};

enum {
    /* The low bits of a ticket. */
    RAMIE_WAIT_OPEN = 1,
    RAMIE_WAIT_CANCELLABLE = 2,
    RAMIE_WAIT_UNPARKABLE = 4,
    RAMIE_WAIT_FLAGS = 7,
};

enum {
    RAMIE_CLAIMED = 0,
    RAMIE_EXPIRED = 2,
    RAMIE_CANCELLED = 4,
    RAMIE_RETRY = 6
};

/* The caller holds the one reference. */
RAMIE_INLINE void ramie_waiter_init(ramie_waiter *waiter, const ramie_target *target)
{
    *waiter = (ramie_waiter){.target = target, .references = 1};
}

/* The owner begins a wait. */
RAMIE_INLINE void ramie_waiter_open(ramie_waiter *waiter, unsigned flags)
{
    ramie_assert(!(ramie_load(&waiter->word, relaxed) & RAMIE_WAIT_OPEN));
    waiter->winner = NULL;
    waiter->ticket = (waiter->ticket | RAMIE_WAIT_FLAGS) + 1 + RAMIE_WAIT_OPEN + flags;
    /* Release: pairs with the claim of a canceller, who comes through no case. */
    ramie_store(&waiter->word, waiter->ticket, release);
}

/* Ends the wait that `ticket` names, if it is still open. For whoever may come late, holding no
 * more than a reference. `token` is even; a pointer counts as RAMIE_CLAIMED. */
RAMIE_INLINE bool ramie_waiter_claim_ticket(ramie_waiter *waiter, uintptr_t ticket, uintptr_t token)
{
    /* Sequentially consistent: acquires the opening, and lets lock-free callers order it with
     * words of their own. */
    return ramie_cas(&waiter->word, &ticket, token, seq_cst);
}

/* The same for the owner, and for whoever holds a lock that the owner must take to disarm. */
RAMIE_INLINE bool ramie_waiter_claim(ramie_waiter *waiter, uintptr_t token)
{
    return ramie_waiter_claim_ticket(waiter, waiter->ticket, token);
}

/* Keeps the word readable after the wait, for a lock-free structure that cannot unlink at once.
 * Fails only for a plain thread that found no memory for its waiter. */
RAMIE_INLINE bool ramie_waiter_retain(ramie_waiter *waiter)
{
    if (ramie_unlikely(!ramie_load(&waiter->references, relaxed)))
        return false;
    ramie_fetch_add(&waiter->references, 1, relaxed);
    return true;
}

/* Drops a reference; true if it was the last. */
RAMIE_INLINE bool ramie_waiter_unreference(ramie_waiter *waiter)
{
    /* Acquire and release: every holder's use comes before the last one's destruction. A sole
     * holder has nobody to race with. */
    return ramie_likely(ramie_load(&waiter->references, acquire) == 1) ||
           ramie_fetch_sub(&waiter->references, 1, acq_rel) == 1;
}

RAMIE_INLINE void ramie_waiter_release(ramie_waiter *waiter)
{
    if (ramie_waiter_unreference(waiter))
        waiter->target->destroy(waiter);
}
