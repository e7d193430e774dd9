/* A spin lock that makes cores take turns in batches when that is faster. A zeroed one is free.
 *
 * Moving the lock's cache line to another core costs as much as dozens of operations. So whoever
 * finds it held stays away for a while. That pays only if the other core makes good use of the
 * time, which the count of uses shows; the while grows if so, and shrinks if not. */
#pragma once

#include "sys/atomic.h"

typedef struct ramie_batching_lock {
    _Atomic uint32_t held;
    /* Advice, and so relaxed. The holder writes them. */
    _Atomic uint32_t patience; /* how often the while has been doubled */
    _Atomic uint32_t uses;
} ramie_batching_lock;

void ramie_batching_acquire_contended(ramie_batching_lock *lock);

RAMIE_INLINE bool ramie_batching_try(ramie_batching_lock *lock)
{
    /* Acquire: pairs with ramie_batching_release(). */
    return !ramie_exchange(&lock->held, true, acquire);
}

RAMIE_INLINE void ramie_batching_acquire(ramie_batching_lock *lock)
{
    if (ramie_unlikely(!ramie_batching_try(lock)))
        ramie_batching_acquire_contended(lock);
}

RAMIE_INLINE void ramie_batching_release(ramie_batching_lock *lock)
{
    ramie_bump(&lock->uses, 1, relaxed);
    ramie_store(&lock->held, false, release);
}

/* Lets that many pauses pass, each of some 20 ns. */
static inline void ramie_stay_away(unsigned pauses)
{
    while (pauses--)
        ramie_relax();
}
