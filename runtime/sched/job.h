/* What the workers' queues hold: fibers, and stackless jobs such as tasks. */
#pragma once

#include "sys/atomic.h"

typedef struct ramie_job {
    struct ramie_job *next; /* the scheduler's, while the job is queued */
    /* NULL in a fiber. Else it runs once for each time the job is queued, on the worker's own
     * stack, where a blocking wait aborts. */
    void (*run)(struct ramie_job *job);
} ramie_job;

/* The `run` of a fork: work that a fiber offers, and does itself unless it is picked. The oldest of
 * a fiber's forks tends to be as large as the rest together. task/fork.c defines it. */
void ramie_fork_picked(ramie_job *job);

/* Jobs in order, for one thread at a time. A zeroed list is empty. */
typedef struct ramie_job_list {
    ramie_job *first, *last;
} ramie_job_list;

static inline void ramie_job_list_append(ramie_job_list *list, ramie_job *job)
{
    job->next = NULL;
    *(list->first ? &list->last->next : &list->first) = job;
    list->last = job;
}

/* Returns NULL if it is empty. */
static inline ramie_job *ramie_job_list_take(ramie_job_list *list)
{
    ramie_job *job = list->first;
    if (job)
        list->first = job->next;
    return job;
}

/* Jobs sent from any thread: a Treiber stack that is only ever emptied whole, so it has no ABA. */
typedef struct ramie_inbox {
    _Atomic(ramie_job *) newest;
} ramie_inbox;

static inline void ramie_inbox_push(ramie_inbox *inbox, ramie_job *job)
{
    ramie_job *newest = ramie_load(&inbox->newest, relaxed);
    /* Sequentially consistent: publishes the job, and precedes the sender's look for sleepers. */
    do
        job->next = newest;
    while (!ramie_cas(&inbox->newest, &newest, job, seq_cst));
}

static inline bool ramie_inbox_holds(ramie_inbox *inbox)
{
    return ramie_load(&inbox->newest, seq_cst);
}

/* Returns all of its jobs, oldest first. */
static inline ramie_job_list ramie_inbox_take(ramie_inbox *inbox)
{
    ramie_job_list list = {};
    if (!ramie_inbox_holds(inbox))
        return list;
    list.last = ramie_exchange(&inbox->newest, NULL, acquire);
    for (ramie_job *job = list.last, *next; job; job = next) {
        next = job->next;
        job->next = list.first;
        list.first = job;
    }
    return list;
}
