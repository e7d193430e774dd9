/* A fork: work on its owner's stack that is offered to others while the owner does something else.
 *
 * The offer is an ordinary job among the worker's fresh ones, so thieves see it at once, and the
 * owner's own worker picks it if the owner waits. Whoever picks it spawns a helper fiber for it.
 * Invariant: the owner reclaims the job or waits for the helper, before the fork leaves scope. */
#pragma once

#include "sched/dispatch.h"

typedef struct ramie_fork {
    ramie_job job;
    void (*fn)(void *);
    void *arg;
    const ramie_fiber *owner;
    _Atomic uintptr_t helper; /* see fork.c */
} ramie_fork;

/* The `run` of a fork's job. */
void ramie_fork_picked(ramie_job *job);

/* `thread` runs a fiber. */
RAMIE_INLINE void ramie_fork_offer(ramie_thread *thread, ramie_fork *fork, void (*fn)(void *),
                                   void *arg)
{
    fork->job.run = ramie_fork_picked;
    fork->fn = fn;
    fork->arg = arg;
    fork->owner = thread->fiber;
    ramie_store(&fork->helper, 0, relaxed);
    /* A fiber under a host's scheduler has no queue to leave it in. */
    if (ramie_likely(thread->worker))
        ramie_job_start(thread->worker, &fork->job);
    else
        ramie_fork_picked(&fork->job);
}

/* Waits for a fork that was not reclaimed. Returns false if no helper could run it. */
bool ramie_fork_wait(ramie_fork *fork);

/* Returns true once a helper has run the fork, or false if the owner is to do the work. */
RAMIE_INLINE bool ramie_fork_join_helper(ramie_fork *fork)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    if (ramie_likely(worker)) {
        ramie_ring *fresh = &worker->queues.fresh;
        ramie_gate_enter(&worker->queues.gate);
        uint32_t top = ramie_load(&fresh->tail, relaxed) - 1;
        bool reclaimed = ramie_likely(ramie_ring_length(fresh)) &&
                         ramie_likely(fresh->slots[top & (fresh->capacity - 1)] == &fork->job);
        if (reclaimed)
            ramie_store(&fresh->tail, top, relaxed);
        ramie_gate_leave(&worker->queues.gate);
        if (reclaimed)
            return false;
    }
    return ramie_fork_wait(fork);
}

/* Runs fn(arg) on a new fiber, passes the caller's cancellation on to it, and waits for its end.
 * Returns 0, or an error of ramie_spawn() if it never ran. */
int ramie_run_aside(void *(*fn)(void *), void *arg, size_t stack_size);

/* The size of a fiber's stack, or 0 for any other record. */
static inline size_t ramie_stack_size_of(const ramie_fiber *fiber)
{
    return fiber->fn ? (size_t)1 << fiber->stack_order : 0;
}
