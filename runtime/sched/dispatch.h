/* The scheduler's fast paths: queueing a job, and going from one fiber straight to the next.
 * Whatever is slow or rare is left to the worker's root, in worker.c. */
#pragma once

#include "sched/idle.h"
#include "sched/observer.h"
#include "sched/stock.h"

/* After this many picks the root looks at timers, descriptors and fairness. */
enum {
    RAMIE_ROUND = 256
};

/* The general forms of the two functions below. */
void ramie_job_wake_slowly(ramie_job *job);
void ramie_job_start_slowly(ramie_job *job);

/* Queues a job behind all that are ready. */
void ramie_job_defer(ramie_job *job);

/* Queues a job that has run before. Any thread may call it, and it cannot fail. */
RAMIE_INLINE void ramie_job_wake(ramie_job *job)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    if (ramie_likely(worker) && ramie_gate_enter_biased(&worker->queues.gate) &&
        ramie_likely(!ramie_load(&worker->queues.next, relaxed))) {
        ramie_store(&worker->queues.next, job, relaxed);
        ramie_gate_leave(&worker->queues.gate);
        ramie_idle_notify();
    } else {
        ramie_job_wake_slowly(job);
    }
}

/* Queues a new job. Its maker holds the runtime (see runtime.h) until the job's work is done. */
RAMIE_INLINE void ramie_job_start(ramie_worker *worker, ramie_job *job)
{
    if (ramie_likely(worker) && ramie_gate_enter_biased(&worker->queues.gate) &&
        ramie_ring_try_push(&worker->queues.fresh, job)) {
        ramie_gate_leave(&worker->queues.gate);
        ramie_idle_notify();
    } else {
        ramie_job_start_slowly(job);
    }
}

/* Takes a job back if it is still the newest in the worker's `fresh`. */
RAMIE_INLINE bool ramie_job_reclaim(ramie_worker *worker, const ramie_job *job)
{
    ramie_ring *fresh = &worker->queues.fresh;
    ramie_gate_enter(&worker->queues.gate);
    bool reclaimed = ramie_likely(ramie_ring_ends_with(fresh, job));
    if (reclaimed)
        ramie_ring_pop_newest(fresh);
    ramie_gate_leave(&worker->queues.gate);
    return reclaimed;
}

/* Counts a pick, unless it is the root's turn. */
RAMIE_INLINE bool ramie_may_pick(ramie_worker *worker)
{
    uint32_t picks = ramie_load(&worker->picks, relaxed);
    if (ramie_unlikely(picks % RAMIE_ROUND == 0) ||
        ramie_unlikely(ramie_load(&worker->attention, relaxed)))
        return false;
    ramie_store(&worker->picks, picks + 1, relaxed);
    return true;
}

/* The next job, or NULL if it is the root's turn. */
RAMIE_INLINE ramie_job *ramie_pick(ramie_worker *worker)
{
    if (!ramie_may_pick(worker))
        return NULL;
    ramie_gate_enter(&worker->queues.gate);
    ramie_job *job = ramie_queues_pop(&worker->queues, &worker->turns);
    ramie_gate_leave(&worker->queues.gate);
    return job;
}

RAMIE_INLINE ramie_fiber *ramie_fiber_of_job(ramie_job *job)
{
    return ramie_container_of(job, ramie_fiber, job);
}

/* Where every fiber's stack begins. The fiber is the worker's `starting`. */
void ramie_fiber_main(void *message);

/* Whether a fiber has yet to start, and needs only a stack of the default size to do so. */
RAMIE_INLINE bool ramie_fiber_is_plain_start(const ramie_worker *worker, const ramie_fiber *fiber)
{
    return !fiber->stack && fiber->needs == worker->stack_order;
}

/* Returns the fiber to switch to in order to run `job`, and its stack pointer. That is the job
 * itself where that is quick, and else the root. `job` may be NULL. */
RAMIE_INLINE ramie_fiber *ramie_dispatch(ramie_worker *worker, ramie_job *job, void **sp)
{
    if (ramie_likely(job && !job->run)) {
        ramie_fiber *fiber = ramie_fiber_of_job(job);
        if (ramie_likely(*sp = ramie_context_take(&fiber->context)))
            return fiber;
        if (ramie_likely(worker->stacks && ramie_fiber_is_plain_start(worker, fiber))) {
            worker->starting = fiber;
            fiber->stack = ramie_stock_pop(worker);
            *sp = ramie_context_prepare(&fiber->context, fiber->stack, ramie_fiber_main);
            return fiber;
        }
    }
    if (ramie_observing())
        ramie_observe_leaving();
    worker->handed = job;
    *sp = ramie_context_take(&worker->root.context);
    return &worker->root;
}

/* Whoever arrives sets `thread->fiber`, so that it names the owner of the stack in use. */
RAMIE_INLINE void ramie_switch_to_fiber(ramie_thread *thread, ramie_fiber *self, ramie_fiber *next,
                                        void *sp)
{
    ramie_context_switch(thread, &self->context, &next->context, sp)->fiber = self;
}

RAMIE_INLINE void ramie_switch_to(ramie_thread *thread, ramie_fiber *self, ramie_job *job)
{
    void *sp;
    ramie_fiber *next = ramie_dispatch(thread->worker, job, &sp);
    ramie_switch_to_fiber(thread, self, next, sp);
}

/* Runs other jobs until the calling fiber has been queued and picked. */
RAMIE_INLINE void ramie_suspend(ramie_thread *thread, ramie_fiber *self)
{
    ramie_switch_to(thread, self, ramie_pick(thread->worker));
}
