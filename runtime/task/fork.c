/* A fork's `helper` word goes:
 *
 *   0              -> a case | WAITING    the owner, if it comes first
 *   0, or the case -> a fiber, or NOBODY  whoever picked the job; it is their last use of the fork
 *
 * Each write releases what it points to, and each read acquires it. */
#include "task/fork.h"

#include "sched/join.h"
#include "sched/wait.h"
#include "sys/clock.h"

enum {
    WAITING = 1,
    NOBODY = 2
};

enum {
    LINGER_NS = 6000,
    KEEP_NS = 10 * RAMIE_MILLISECOND,
    SEARCH_DEPTH = 512,
    DECLINE_ODDS = 64
};

static void *help(void *argument)
{
    ramie_fork *fork = argument;
    fork->fn(fork->arg);
    return NULL;
}

static bool is_kept(ramie_job *job)
{
    return job->run == ramie_fork_picked &&
           ramie_load(&ramie_container_of(job, ramie_fork, job)->stack->keeps_forks, relaxed);
}

/* A worker with other fibers to run gains nothing from a kept fork, and each helper that is made to
 * take turns leads to more. It starts one now and then, in case the owner's helper depends on it.
 */
static bool declines(ramie_thread *thread, ramie_job *job)
{
    ramie_worker *worker = thread->worker;
    if (!worker || !is_kept(job) || !ramie_queues_hold_woken(&worker->queues) ||
        !ramie_random_below(thread, DECLINE_ODDS))
        return false;
    ramie_job_start(worker, job);
    return true;
}

void ramie_fork_picked(ramie_job *job)
{
    if (declines(ramie_this_thread(), job))
        return;
    ramie_fork *fork = ramie_container_of(job, ramie_fork, job);
    if (fork->outer == fork)
        ramie_fork_chain_expose(fork);
    ramie_spawn_options options = {.stack_size = (size_t)1 << fork->stack->order};
    ramie_fiber *helper;
    uintptr_t word = ramie_spawn_with(&helper, help, fork, &options) ? NOBODY : (uintptr_t)helper;
    /* The turn was the fork's, so its helper runs now. */
    ramie_worker *worker = ramie_this_thread()->worker;
    if (word != NOBODY && worker && ramie_self() == &worker->root &&
        ramie_job_reclaim(worker, &helper->job))
        worker->handed = &helper->job;
    word = ramie_exchange(&fork->helper, word, acq_rel);
    ramie_case *c = (ramie_case *)(word - WAITING);
    if (word && ramie_waiter_claim(c->waiter, RAMIE_CLAIMED))
        ramie_case_complete(c, 0);
}

static ramie_job **slot_of(ramie_ring *ring, uint32_t depth)
{
    return &ring->slots[(ramie_load(&ring->tail, relaxed) - 1 - depth) & (ring->capacity - 1)];
}

/* Inside the gate. Makes the job at `depth` the newest. */
static void dig_out(ramie_ring *ring, uint32_t depth)
{
    ramie_job *job = *slot_of(ring, depth);
    for (; depth; depth--)
        *slot_of(ring, depth) = *slot_of(ring, depth - 1);
    *slot_of(ring, 0) = job;
}

/* To start a fork whose owner is ready to run would only add a fiber, with its stack and scratch
 * area, at every tick. Any other job is dug out, or a long computation would bury it. */
void ramie_fork_check_in(ramie_worker *worker)
{
    ramie_thread_settle(ramie_this_thread());
    ramie_stack *stack = ramie_stack_of(ramie_self());
    ramie_store(&stack->keeps_forks, true, relaxed);

    ramie_ring *fresh = &worker->queues.fresh;
    ramie_gate_enter(&worker->queues.gate);
    uint32_t depth = 0, length = ramie_ring_length(fresh);
    while (depth < length && is_kept(*slot_of(fresh, depth)))
        depth++;
    if (depth < length)
        dig_out(fresh, depth);
    worker->keeps_forks = depth == length;
    ramie_gate_leave(&worker->queues.gate);

    ramie_yield();
    ramie_store(&stack->keeps_forks, false, relaxed);
}

/* Takes back a fork that other fibers of the worker have covered with jobs of their own. */
static bool reclaim_covered(ramie_worker *worker, ramie_fork *fork)
{
    ramie_ring *fresh = &worker->queues.fresh;
    ramie_gate_enter(&worker->queues.gate);
    uint32_t length = ramie_ring_length(fresh);
    bool found = false;
    for (uint32_t depth = 0; !found && depth < length && depth < SEARCH_DEPTH; depth++) {
        found = *slot_of(fresh, depth) == &fork->job;
        if (found) {
            dig_out(fresh, depth);
            ramie_ring_pop_newest(fresh);
        }
    }
    ramie_gate_leave(&worker->queues.gate);
    return found;
}

static int attempt(ramie_case *c)
{
    return ramie_load(&((ramie_fork *)c->object)->helper, acquire) ? 0 : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    uintptr_t word = 0;
    ramie_fork *fork = c->object;
    return ramie_cas(&fork->helper, &word, (uintptr_t)c | WAITING, acq_rel) ? 0 : RAMIE_PENDING;
}

/* Its wait has no other case, no deadline and no cancellation, so it is never disarmed. */
static const ramie_case_kind picked_kind = {.name = "fork-join", .attempt = attempt, .arm = arm};

static int join_to_the_end(ramie_fiber *fiber)
{
    int status = ramie_join(fiber, NULL, RAMIE_FOREVER);
    return status == -ECANCELED ? ramie_cancel_and_join(fiber, NULL) : status;
}

/* The helper works for the owner, whose older forks can wait as they do in a check-in. But only for
 * a time, since the helper may be waiting for one of them. */
static int join_helper(ramie_fiber *helper)
{
    if (!ramie_this_thread()->worker)
        return join_to_the_end(helper);
    ramie_stack *stack = ramie_stack_of(ramie_self());
    ramie_store(&stack->keeps_forks, true, relaxed);
    int status = ramie_join(helper, NULL, ramie_after(KEEP_NS));
    ramie_store(&stack->keeps_forks, false, relaxed);
    return status == -ETIMEDOUT || status == -ECANCELED ? join_to_the_end(helper) : status;
}

static bool has_ended(ramie_fork *fork)
{
    uintptr_t helper = ramie_load(&fork->helper, acquire);
    return helper > NOBODY && ramie_load(&((ramie_fiber *)helper)->end, relaxed) == RAMIE_ENDED;
}

/* A helper that began with the owner tends to end with it. To park would move the owner to the
 * helper's worker, away from its data, and send its own worker after scraps. */
static void linger(ramie_worker *worker, ramie_fork *fork)
{
    if (ramie_queues_hold_woken(&worker->queues) || ramie_queues_hold_fresh(&worker->queues))
        return;
    for (ramie_time until = ramie_clock() + LINGER_NS; !has_ended(fork) && ramie_clock() < until;)
        ramie_relax();
}

bool ramie_fork_wait(ramie_fork *fork)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    /* Relaxed: it only spares the search. */
    if (worker && !ramie_load(&fork->helper, relaxed) && reclaim_covered(worker, fork))
        return false;
    if (worker)
        linger(worker, fork);
    ramie_case picked = {.kind = &picked_kind, .object = fork};
    ramie_wait_case(&picked, RAMIE_FOREVER, 0);
    uintptr_t helper = ramie_load(&fork->helper, acquire);
    if (helper == NOBODY)
        return false;
    return join_helper((ramie_fiber *)helper) == 0;
}

int ramie_run_aside(void *(*fn)(void *), void *arg, size_t stack_size)
{
    ramie_fiber *fiber;
    int status =
        ramie_fiber_create(&fiber, fn, arg, &(ramie_spawn_options){.stack_size = stack_size});
    if (status < 0)
        return status;
    if (ramie_cancelled())
        ramie_cancel(fiber);
    ramie_fiber_launch(fiber, false);
    return join_to_the_end(fiber);
}
