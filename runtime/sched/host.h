/* A host's scheduler, as installed on one thread. host.c has its lifetime, alarm and jobs, hosted.c
 * its fibers, and reactor/hosted_watch.c its descriptors.
 *
 * Invariant: only the host's thread touches it, except for `hooks`, `context` and the atomic
 * fields. Another thread comes only with a wake that it owes, which keeps the waiter, and so the
 * host, from ending; `visitors` covers it from the wake's delivery until it has left the hook. */
#pragma once

#include "sched/fiber.h"
#include "sched/timer.h"

#include <ramie/scheduler.h>

typedef struct ramie_host {
    ramie_scheduler hooks;
    void *context;
    _Atomic uint32_t visitors;
    _Atomic bool unsettled; /* another thread has closed a descriptor that the host watches */

    ramie_fiber *own;       /* the thread's record */
    ramie_fiber *callbacks; /* stands in for it while it waits and the loop runs */
    bool closing;

    TAILQ_HEAD(, ramie_fiber_extra) fibers; /* oldest first */
    size_t fiber_count;
    uint64_t spawned;
    ramie_fiber *running;
    ramie_context loop; /* the caller of ramie_scheduler_resume(), while a fiber runs */
    enum {
        RAMIE_HOSTED_PARKED,
        RAMIE_HOSTED_YIELDED,
        RAMIE_HOSTED_ENDED
    } departure;     /* why that fiber left */
    uint32_t budget; /* of calls that find no need to wait, before it must yield */

    uint8_t stack_order;
    uint32_t stack_count;
    ramie_stack *stacks;
    ramie_job_list starved; /* detached fibers that got no stack */

    ramie_timers *timers;
    ramie_time alarm_at;
    struct ramie_host_watches *watches;

    /* An isolated host's stackless jobs. Its hooks see them as one fiber, `courier`. */
    size_t holds;
    ramie_job_list jobs;
    bool courier_queued;
    ramie_fiber courier;
} ramie_host;

/* Hosted fibers, those of an isolated host, and the host's thread outside any fiber. */
RAMIE_HIDDEN extern const ramie_target ramie_target_hosted, ramie_target_isolated,
    ramie_target_host;

/* Calls a hook. It counts as a lock, so libramie-auto leaves the hook's own calls alone. */
#define ramie_host_call(host, hook, ...)                                                           \
    do {                                                                                           \
        ramie_this_thread()->locks++;                                                              \
        (host)->hooks.hook((host)->context, __VA_ARGS__);                                          \
        ramie_this_thread()->locks--;                                                              \
    } while (0)

/* The calling thread's host, if that is isolated. */
RAMIE_INLINE ramie_host *ramie_host_isolated(void)
{
    ramie_host *host = ramie_this_thread()->host;
    return ramie_unlikely(host) && host->hooks.isolated ? host : NULL;
}

/* The host that watches descriptors for a waiter of the calling thread; NULL if the reactor does.
 */
RAMIE_INLINE ramie_host *ramie_host_serving(const ramie_waiter *waiter)
{
    ramie_host *host = ramie_this_thread()->host;
    if (ramie_likely(!host))
        return NULL;
    bool stays_here =
        waiter->target == &ramie_target_hosted || waiter->target == &ramie_target_host;
    return stays_here || host->hooks.isolated ? host : NULL;
}

/* The calling thread's host, for `caller`, which only its loop may call. */
ramie_host *ramie_host_of_loop(const char *caller);

/* Makes a new record a fiber of the host's; false when memory runs out. */
bool ramie_host_adopt(ramie_host *host, ramie_fiber *fiber);
void ramie_host_launch(ramie_fiber *fiber);

/* Lets the first fiber that got no stack try again; false if there is none. */
bool ramie_host_relieve(ramie_host *host);

/* Has the host's alarm ring by `deadline`. */
void ramie_host_set_alarm(ramie_host *host, ramie_time deadline);

/* Queues a stackless job, and returns true, if the calling thread's host is isolated. */
bool ramie_host_takes_job(ramie_job *job);
void ramie_host_run_job(ramie_host *host);

/* Returns once no other thread is inside `unblock`. */
void ramie_host_await_visitors(ramie_host *host);

/* Gives up on the fibers and jobs that are left. They are never woken or freed. */
void ramie_host_abandon(ramie_host *host);

void ramie_hosts_after_fork(void);

/* The reactor defines these: withdraw what other threads have closed; free `watches`; and forget
 * all hosts in the child of a fork. */
void ramie_host_watches_settle(ramie_host *host);
void ramie_host_watches_close(ramie_host *host);
void ramie_host_watches_after_fork(void);
