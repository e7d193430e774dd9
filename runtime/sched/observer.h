/* What the scheduler tells the tracer, which defines these functions.
 *
 * While it is on, workers stay RAMIE_CAREFUL and their gates unbiased. Every switch and every push
 * then takes a slow path, so the fast ones need no test of their own. */
#pragma once

#include "sched/worker.h"

/* It changes only while the runtime has no threads. */
RAMIE_HIDDEN extern _Atomic bool ramie_observer_on;

RAMIE_INLINE bool ramie_observing(void)
{
    return ramie_unlikely(ramie_load(&ramie_observer_on, relaxed));
}

/* At each start, which an error ends, and after each stop. */
int ramie_observer_start(void);
void ramie_observer_stop(void);

/* In the child of a fork: turns it off, and leaves the file to the parent. */
void ramie_observer_after_fork(void);

/* Now and then, so that a process that is killed loses little. */
void ramie_observer_flush(void);

/* The caller is about to queue a job; `how` is "spawn" or "wake". */
void ramie_observe_queueing(const ramie_job *job, const char *how);

/* The root is about to run a job; its fiber is about to switch back; the root has control again. */
void ramie_observe_run(const ramie_worker *worker, ramie_job *job);
RAMIE_COLD void ramie_observe_leaving(void);
void ramie_observe_return(const ramie_worker *worker);

void ramie_observe_theft(const ramie_worker *victim, uint32_t jobs);
