/* Fibers that hold a pthread lock, as libramie-auto counts them.
 *
 * Invariant: such a fiber does not switch. Its first lock replaces its target with one that blocks
 * the thread, so the scheduler's fast paths, which compare the target anyway, pay nothing.
 *
 * An allocator may lock and unlock in the middle of a wait, and a waker may glimpse the replacement
 * then. So the lock stamps `signal` with the latest ticket: a wake for that very wait goes to the
 * original target. */
#pragma once

#include "sched/fiber.h"

/* The members of a target that stands in for `original`. */
#define RAMIE_LOCKED_TARGET(original)                                                              \
    {.wake = ramie_locked_wake,                                                                    \
     .block = ramie_thread_block,                                                                  \
     .yield = ramie_thread_yield,                                                                  \
     .destroy = ramie_fiber_destroy,                                                               \
     .unlocked = &(original)}

void ramie_locked_wake(ramie_waiter *waiter);

/* Those of ramie_target_thread. */
void ramie_thread_block(ramie_waiter *waiter, ramie_time deadline);
void ramie_thread_yield(ramie_waiter *waiter);

/* It differs from each of plain_thread.c's states. */
RAMIE_INLINE uint32_t ramie_locked_stamp(const ramie_waiter *waiter)
{
    return (uint32_t)waiter->ticket | RAMIE_WAIT_FLAGS;
}

RAMIE_INLINE void ramie_locked_enter(ramie_thread *thread)
{
    if (thread->locks++ || !thread->fiber)
        return;
    ramie_waiter *waiter = &thread->fiber->waiter;
    const ramie_target *locked = waiter->target->locked;
    if (!locked)
        return;
    ramie_store(&waiter->signal, ramie_locked_stamp(waiter), relaxed);
    /* Release: pairs with the load in ramie_locked_wake(). */
    __atomic_store_n(&waiter->target, locked, __ATOMIC_RELEASE);
}

/* A thread may unlock what another has locked, so the count stops at zero. */
RAMIE_INLINE void ramie_locked_leave(ramie_thread *thread)
{
    if (!thread->locks || --thread->locks || !thread->fiber)
        return;
    ramie_waiter *waiter = &thread->fiber->waiter;
    const ramie_target *unlocked = waiter->target->unlocked;
    if (unlocked)
        __atomic_store_n(&waiter->target, unlocked, __ATOMIC_RELEASE);
}
