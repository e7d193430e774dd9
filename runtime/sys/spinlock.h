/* A lock for sections of a few dozen instructions that never wait. A zeroed one is free. */
#pragma once

#include "sys/atomic.h"

typedef struct ramie_spinlock {
    _Atomic uint32_t held;
} ramie_spinlock;

/* One turn of a wait for a thread that is about to finish something, unless it was preempted:
 * spins at first, then gives the CPU away. `*turns` starts at zero. */
void ramie_backoff(unsigned *turns);

RAMIE_SHARED void ramie_spin_lock_contended(ramie_spinlock *lock);

RAMIE_INLINE bool ramie_spin_trylock(ramie_spinlock *lock)
{
    /* Acquire: pairs with ramie_spin_unlock(). */
    return !ramie_exchange(&lock->held, 1, acquire);
}

RAMIE_INLINE void ramie_spin_lock(ramie_spinlock *lock)
{
    if (ramie_unlikely(!ramie_spin_trylock(lock)))
        ramie_spin_lock_contended(lock);
}

RAMIE_INLINE void ramie_spin_unlock(ramie_spinlock *lock)
{
    ramie_store(&lock->held, 0, release);
}
