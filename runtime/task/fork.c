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
    LINGER_NS = 6000
};

static void *help(void *argument)
{
    ramie_fork *fork = argument;
    fork->fn(fork->arg);
    return NULL;
}

void ramie_fork_picked(ramie_job *job)
{
    ramie_fork *fork = ramie_container_of(job, ramie_fork, job);
    if (fork->outer == fork)
        ramie_fork_chain_expose(fork);
    ramie_spawn_options options = {.stack_size = fork->stack_size};
    ramie_fiber *helper;
    uintptr_t word = ramie_spawn_with(&helper, help, fork, &options) ? NOBODY : (uintptr_t)helper;
    word = ramie_exchange(&fork->helper, word, acq_rel);
    ramie_case *c = (ramie_case *)(word - WAITING);
    if (word && ramie_waiter_claim(c->waiter, RAMIE_CLAIMED))
        ramie_case_complete(c, 0);
}

void ramie_fork_check_in(ramie_worker *worker)
{
    worker->keeps_forks = true;
    ramie_yield();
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

static bool has_ended(ramie_fork *fork)
{
    uintptr_t helper = ramie_load(&fork->helper, acquire);
    return helper > NOBODY && ramie_load(&((ramie_fiber *)helper)->end, relaxed) == RAMIE_ENDED;
}

/* A helper that began with the owner tends to end with it. To park would move the owner to the
 * helper's worker, away from its data, and send its own worker after scraps. */
static void linger(ramie_fork *fork)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    if (!worker || ramie_queues_hold_woken(&worker->queues) ||
        ramie_queues_hold_fresh(&worker->queues))
        return;
    for (ramie_time until = ramie_clock() + LINGER_NS; !has_ended(fork) && ramie_clock() < until;)
        ramie_relax();
}

bool ramie_fork_wait(ramie_fork *fork)
{
    linger(fork);
    ramie_case picked = {.kind = &picked_kind, .object = fork};
    ramie_wait_case(&picked, RAMIE_FOREVER, 0);
    uintptr_t helper = ramie_load(&fork->helper, acquire);
    return helper != NOBODY && join_to_the_end((ramie_fiber *)helper) == 0;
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
