/* What the workers' queues hold: fibers, and stackless jobs such as tasks. */
#pragma once

#include "sys/atomic.h"

typedef struct ramie_job {
    struct ramie_job *next; /* the scheduler's, while the job is queued */
    /* NULL in a fiber. Else it runs once for each time the job is queued, on the worker's own
     * stack, where a blocking wait aborts. */
    void (*run)(struct ramie_job *job);
} ramie_job;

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

/* Returns all of its jobs, oldest first, linked by `next`. */
static inline ramie_job *ramie_inbox_take(ramie_inbox *inbox)
{
    ramie_job *oldest = NULL;
    if (!ramie_inbox_holds(inbox))
        return NULL;
    for (ramie_job *job = ramie_exchange(&inbox->newest, NULL, acquire), *next; job; job = next) {
        next = job->next;
        job->next = oldest;
        oldest = job;
    }
    return oldest;
}
