/* A fork: work on its owner's stack that is offered to others while the owner does something else.
 *
 * The offer is an ordinary job among the worker's fresh ones, so thieves see it at once, and the
 * owner's own worker picks it if the owner waits. Whoever picks it spawns a helper fiber for it.
 * Invariant: the owner reclaims the job or waits for the helper, before the fork leaves scope. */
#pragma once

#include "sched/dispatch.h"

#include <ramie/fork_join.h>

/* What a ramie_fork_link becomes. */
typedef struct __attribute__((may_alias)) ramie_fork {
    struct ramie_fork *outer; /* see chain.c; the fork itself in an anchor */
    void (*fn)(void *);
    void *arg;
    ramie_job job;
    const ramie_stack *stack; /* the owner's */
    _Atomic uintptr_t helper; /* see fork.c */
} ramie_fork;

static_assert(sizeof(ramie_fork) == sizeof(ramie_fork_link), "a link has room for a fork");

/* For whoever picks an anchor: sees to it that the links of its chain are on offer. */
void ramie_fork_chain_expose(ramie_fork *fork);

/* Answers the watchdog's tick, so that a worker that keeps forking does not count as stuck. Others
 * that are ready run first, but no helper is started for its own forks. */
RAMIE_COLD void ramie_fork_check_in(ramie_worker *worker);

/* The stack that a fiber or its coroutine runs on. */
RAMIE_INLINE ramie_stack *ramie_stack_of(const ramie_fiber *self)
{
    return self->nested ? self->nested->stack : self->stack;
}

/* Its size, or 0 for a record that is no fiber. */
RAMIE_INLINE size_t ramie_stack_size_of(const ramie_fiber *self)
{
    return self->fn ? (size_t)1 << ramie_stack_of(self)->order : 0;
}

RAMIE_INLINE void ramie_fork_prepare(ramie_fork *fork, const ramie_stack *stack)
{
    fork->job.run = ramie_fork_picked;
    fork->stack = stack;
    ramie_store(&fork->helper, 0, relaxed);
}

/* Offers a fork whose `fn` and `arg` are set. `thread` runs a fiber, which may yield here. */
RAMIE_INLINE void ramie_fork_offer(ramie_thread *thread, ramie_fork *fork)
{
    /* The links of a chain are older, and must lie below it. */
    ramie_thread_settle(thread);
    fork->outer = NULL;
    ramie_fork_prepare(fork, ramie_stack_of(thread->fiber));
    /* A fiber under a host's scheduler has no queue to leave it in. */
    ramie_worker *worker = thread->worker;
    if (ramie_unlikely(!worker)) {
        ramie_fork_picked(&fork->job);
        return;
    }
    ramie_job_start(worker, &fork->job);
    if (ramie_unlikely(ramie_worker_nudged(worker)))
        ramie_fork_check_in(worker);
}

/* The rest of ramie_fork_join_helper(), for a fork that is not the newest job. */
bool ramie_fork_wait(ramie_fork *fork);

/* Returns true once a helper has run the fork, or false if the owner is to do the work. */
RAMIE_INLINE bool ramie_fork_join_helper(ramie_fork *fork)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    return !(ramie_likely(worker) && ramie_job_reclaim(worker, &fork->job)) &&
           ramie_fork_wait(fork);
}

/* Runs fn(arg) on a new fiber, passes the caller's cancellation on to it, and waits for its end.
 * Returns 0, or an error of ramie_spawn() if it never ran. */
int ramie_run_aside(void *(*fn)(void *), void *arg, size_t stack_size);
