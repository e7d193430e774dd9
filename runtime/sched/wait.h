/* The wait protocol, as primitives use it. waiter.h has its invariant and case.h its cases.
 *
 * A primitive defines a ramie_case_kind and calls ramie_wait_case(). A hot one may fuse its attempt
 * and its arming under one lock:
 *
 *     ramie_fiber *self = ramie_self();
 *     if (ramie_wait_enter(self, deadline)) return -ECANCELED;
 *     lock; if it is ready, or the deadline is RAMIE_NOWAIT: unlock and return;
 *     ramie_wait_open(self, &c, RAMIE_WAIT_CANCELLABLE); queue the case; unlock;
 *     return ramie_wait_park(self, &c, deadline);
 */
#pragma once

#include "sched/case.h"
#include "sched/dispatch.h"
#include "sched/timer.h"

/* One wait, and the record of what is waited for. Its maker fills in the first three fields. */
typedef struct ramie_wait {
    ramie_waiter *waiter;
    ramie_case *cases;
    uint32_t count;
    uint32_t first;   /* the case to attempt first, plus one; zero to draw lots */
    uint32_t armed;   /* cases below this index are filed */
    ramie_time since; /* roughly when it blocked, for a dump */
} ramie_wait;

/* ---- The completing side ---- */

/* Delivers the wake that a successful claim owes. */
RAMIE_INLINE void ramie_waiter_wake(ramie_waiter *waiter)
{
    if (ramie_likely(waiter->target == &ramie_target_fiber))
        ramie_job_wake(&ramie_fiber_of(waiter)->job);
    else
        waiter->target->wake(waiter);
}

/* Ends the wait of a case whose waiter the caller has claimed. With RAMIE_PENDING it is only a
 * hint: the wait starts over and attempts this case first, even if it has been cancelled since. */
RAMIE_INLINE void ramie_case_complete(ramie_case *c, int result)
{
    ramie_waiter *waiter = c->waiter;
    c->result = result;
    waiter->winner = c;
    ramie_waiter_wake(waiter);
}

/* ---- Waits that block the calling fiber or thread ---- */

/* Wait for one of `count` cases and return its index, or for one case and return its result; else
 * -ETIMEDOUT or -ECANCELED. `flags` is RAMIE_WAIT_CANCELLABLE or 0. */
RAMIE_SHARED int ramie_wait_cases(ramie_case *cases, uint32_t count, ramie_time deadline,
                                  unsigned flags);
int ramie_wait_case(ramie_case *c, ramie_time deadline, unsigned flags);

/* On a thread that has a host: yields if it is the turn of the host's other fibers. */
RAMIE_SHARED void ramie_host_checkpoint(void);

/* Whether a call may skip the yield of ramie_wait_enter(). */
RAMIE_INLINE bool ramie_thread_may_go_on(const ramie_thread *thread)
{
    return ramie_likely(thread->worker) ? !ramie_worker_nudged(thread->worker) : !thread->host;
}

/* Begins each cancellable call, also one that will find no need to wait: returns -ECANCELED or 0.
 * It yields if the fiber has had its worker for a whole tick, so it may change threads. */
RAMIE_INLINE int ramie_wait_enter(ramie_fiber *self, ramie_time deadline)
{
    if (deadline <= RAMIE_NOWAIT)
        return 0;
    ramie_thread *thread = ramie_this_thread();
    ramie_worker *worker = thread->worker;
    ramie_note_call(thread);
    if (worker && ramie_unlikely(ramie_worker_nudged(worker)) && self != &worker->root)
        ramie_yield();
    else if (ramie_unlikely(!worker) && thread->host)
        ramie_host_checkpoint();
    return ramie_unlikely(ramie_fiber_cancelled(self)) ? -ECANCELED : 0;
}

RAMIE_INLINE void ramie_wait_open(ramie_fiber *self, ramie_case *c, unsigned flags)
{
    c->waiter = &self->waiter;
    ramie_waiter_open(&self->waiter, self->shields ? flags & ~RAMIE_WAIT_CANCELLABLE : flags);
}

/* The step before a block. False if the caller has instead claimed its own waiter as cancelled.
 * `updated` says that it has made an atomic read-modify-write since opening it, which saves a
 * fence.
 */
RAMIE_INLINE bool ramie_wait_commit(ramie_fiber *self, ramie_wait *wait, bool updated)
{
    ramie_waiter *waiter = &self->waiter;
    if (ramie_likely(waiter->ticket & RAMIE_WAIT_CANCELLABLE)) {
        /* Pairs with ramie_cancel(), which sets the flag and then reads the word. */
        if (updated)
            ramie_fence_after_update();
        else
            ramie_fence();
        if (ramie_unlikely(ramie_load(&self->cancelled, acquire)) &&
            ramie_waiter_claim(waiter, RAMIE_CANCELLED))
            return false;
    }
    wait->since = ramie_load(&ramie_crew.rough_time, relaxed);
    self->wait = wait;
    return true;
}

/* Blocks on an open waiter until it is claimed and, unless by the caller, woken. */
RAMIE_INLINE void ramie_wait_block(ramie_fiber *self, ramie_wait *wait, ramie_time deadline,
                                   bool updated)
{
    ramie_waiter *waiter = &self->waiter;
    if (!ramie_wait_commit(self, wait, updated))
        return;
    if (ramie_likely(waiter->target == &ramie_target_fiber && deadline == RAMIE_FOREVER))
        ramie_suspend(ramie_this_thread(), self);
    else
        waiter->target->block(waiter, deadline);
    self->wait = NULL;
}

/* The rest of ramie_wait_park() when the case did not win. */
int ramie_wait_lost(ramie_case *c);

/* Blocks on one case that the caller has opened and filed. Returns its result, -ETIMEDOUT,
 * -ECANCELED, or RAMIE_PENDING after a hint. The caller does its own collecting. */
RAMIE_INLINE int ramie_wait_park_after(ramie_fiber *self, ramie_case *c, ramie_time deadline,
                                       bool updated)
{
    /* Only what a dump or a trace reads. */
    ramie_wait wait;
    wait.cases = c;
    wait.count = 1;
    ramie_wait_block(self, &wait, deadline, updated);
    return ramie_likely(self->waiter.winner) ? c->result : ramie_wait_lost(c);
}

RAMIE_INLINE int ramie_wait_park(ramie_fiber *self, ramie_case *c, ramie_time deadline)
{
    return ramie_wait_park_after(self, c, deadline, false);
}

/* ---- Waits whose target is called back, such as tasks and timeouts ---- */

/* Attempts the cases, and arms them unless the deadline is RAMIE_NOWAIT. Returns the index of one
 * that took effect, or -ETIMEDOUT. Or returns RAMIE_PENDING: then the waiter's target gets one
 * wake, perhaps before this returns, unless a ramie_wait_withdraw() succeeds.
 *
 * The caller keeps any other deadline with ramie_timer_start(), after a RAMIE_PENDING, and stops
 * the timer before it finishes the wait. With no cases, that makes a plain timeout. */
int ramie_wait_start(ramie_wait *wait, ramie_time deadline);

/* Ends a pending wait with no effect and no wake; ramie_wait_finish() then gives -ECANCELED. False
 * if it is too late: the wake is on its way, and its result must be collected after it. */
RAMIE_INLINE bool ramie_wait_withdraw(ramie_wait *wait)
{
    return ramie_waiter_claim(wait->waiter, RAMIE_CANCELLED);
}

/* After the start has returned, and after the wake or a withdrawal: disarms the cases. Returns the
 * winner's index, -ETIMEDOUT, -ECANCELED, or RAMIE_PENDING if there was only a hint, and the wait
 * must be started again. */
int ramie_wait_finish(ramie_wait *wait);
