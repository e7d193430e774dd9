/* Workers with nothing to run, and waking them. idle.c has the argument. */
#pragma once

#include "sched/worker.h"

/* ramie_idlers.counts holds three counts of workers and one flag. */
#define RAMIE_ONE_ASLEEP (UINT64_C(1) << 0)
#define RAMIE_ONE_DOZING (UINT64_C(1) << 16)
#define RAMIE_ONE_SEARCHING (UINT64_C(1) << 32)
#define RAMIE_WAKING (UINT64_C(1) << 48)

typedef struct ramie_idle_roll {
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t counts;
    _Atomic bool polling; /* a worker is blocked in the reactor, or about to be */
} ramie_idle_roll;

RAMIE_HIDDEN extern ramie_idle_roll ramie_idlers;

/* Whether a worker is asleep, and none will look for work by itself. */
RAMIE_INLINE bool ramie_idle_wanting(void)
{
    return ramie_load(&ramie_idlers.counts, seq_cst) - 1 < RAMIE_ONE_DOZING - 1;
}

/* Wakes a worker that is asleep or dozing, unless one is searching. */
void ramie_idle_wake_one(void);

/* Follows a worker's push to its own queues. */
RAMIE_INLINE void ramie_idle_notify(void)
{
    if (ramie_unlikely(ramie_idle_wanting()))
        ramie_idle_wake_one();
}

/* Wakes this worker if it rests in any way. */
void ramie_idle_rouse(ramie_worker *worker);

/* For a worker that serves no longer: it may have been the poller, or woken for a job. */
void ramie_idle_resign(void);

/* Searches and sleeps until the worker has something in its queues, or has mail. */
void ramie_idle_until_work(ramie_worker *worker);
