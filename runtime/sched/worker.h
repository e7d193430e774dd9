/* Workers: the queues, timers and caches from which a thread runs fibers.
 *
 * The first `ramie_crew.workers` each have a pinned thread while the runtime runs. The rest are
 * spares, whose threads come and go. A worker is never freed, so anyone may look at it at any time.
 */
#pragma once

#include "sched/fiber.h"
#include "sched/queues.h"
#include "sched/timer.h"
#include "sys/memory.h"

#include <pthread.h>

/* Reasons to leave the fast path at the next switch. */
enum {
    RAMIE_NUDGED = 1,  /* the watchdog's tick; still set a tick later, the worker is stuck */
    RAMIE_MAIL = 2,    /* the mailbox or the role has changed */
    RAMIE_CAREFUL = 4, /* a spare or benched, or bound fibers are waiting their turn */
};

typedef enum ramie_role {
    RAMIE_RETIRED,      /* its thread ends, or it has none */
    RAMIE_SERVES_NONE,  /* only fibers bound to it */
    RAMIE_SERVES_WOKEN, /* a spare that starts no new fibers */
    RAMIE_SERVES_ALL,
} ramie_role;

typedef enum ramie_rest {
    RAMIE_AWAKE,
    RAMIE_RESTING, /* idle on a futex */
    RAMIE_POLLING, /* idle in the reactor */
    RAMIE_DORMANT, /* it serves none, and its thread is blocked or gone */
} ramie_rest;

/* Counts that only grow. runtime.c sums the first four to know when all has ended. */
typedef enum ramie_tally {
    RAMIE_SPAWNED,
    RAMIE_FINISHED,
    RAMIE_HELD,
    RAMIE_DROPPED,
    RAMIE_THEFTS,
    RAMIE_STOLEN,
    RAMIE_SLEEPS,
    RAMIE_TIMEOUTS,
    RAMIE_EVENTS,
    RAMIE_SPARES_STARTED,
    RAMIE_TALLIES
} ramie_tally;

typedef struct ramie_worker {
    /* Thieves use this line. */
    alignas(RAMIE_CACHE_LINE) ramie_queues queues;

    /* The thread writes these at every switch; others read the atomic ones now and then. */
    alignas(RAMIE_CACHE_LINE) _Atomic uint32_t picks;
    _Atomic uint8_t attention; /* others set bits, the thread clears them */
    ramie_turns turns;
    uint8_t stack_order; /* the default */
    uint16_t stack_count;
    uint16_t birthplace; /* its index plus one; see join.h */
    ramie_stack *stacks;
    ramie_cache fibers;
    uint64_t traits; /* of a fiber that it spawns with no options */
    _Atomic uint64_t tally[RAMIE_TALLIES];

    /* Only the thread uses these. */
    ramie_fiber *starting;        /* for ramie_fiber_main() */
    ramie_job *handed;            /* picked by a fiber, for the root to run */
    ramie_job *yielded;           /* left by a fiber, for the root to queue after its pick */
    bool keeps_forks;             /* `fresh` holds only forks that their owners will get to */
    ramie_stack *spent;           /* left by a fiber, for the root to release */
    ramie_job_list bound;         /* from the mailbox */
    _Atomic uint32_t bound_count; /* fibers bound to it, ready or not */
    bool bound_next;
    ramie_time poll_at;
    struct ramie_aging {
        ramie_time turn_at;
        int64_t period;
        uint32_t length_after; /* of `fresh`, when the oldest had been taken */
        bool judging;
    } aging;
    struct ramie_thievery {
        ramie_time stolen_at;
        uint32_t stolen, limit;
        int64_t doze, credit;
        bool spins;
        bool fed_busy; /* it has woken a fiber that is bound to a busy worker */
    } thievery;
    ramie_fiber root; /* the thread's own stack, where all that is slow or rare happens */

    /* Others write these. */
    alignas(RAMIE_CACHE_LINE) ramie_inbox mailbox; /* bound fibers that are ready */
    _Atomic uint32_t rest;                         /* a ramie_rest, and a futex */
    _Atomic ramie_role role;
    _Atomic bool stuck;      /* in one job, as the watchdog last found */
    _Atomic bool runs_woken; /* a spare is in a job that it did not start */

    /* Set while it has no thread. */
    uint16_t index;
    uint16_t *victims; /* the pinned workers, nearest first; NULL in a spare */
    struct ramie_carrier *carrier;

    alignas(RAMIE_CACHE_LINE) ramie_timers timers;
    alignas(RAMIE_CACHE_LINE) ramie_first_slots ready_slots;
    ramie_first_slots fresh_slots;
} ramie_worker;

typedef struct ramie_crew_roll {
    _Atomic uint32_t workers; /* pinned, while the runtime runs */
    _Atomic bool any_stuck;
    _Atomic uint32_t count; /* that have been made; it never shrinks */
    ramie_worker *all[RAMIE_MAX_WORKERS + RAMIE_MAX_SPARES];

    /* Jobs from plain threads. */
    alignas(RAMIE_CACHE_LINE) ramie_inbox woken;
    ramie_inbox fresh;
    _Atomic uint64_t tally[RAMIE_TALLIES]; /* of threads that have no worker */

    /* The time, to within a tick while any worker runs. The watchdog writes it. */
    alignas(RAMIE_CACHE_LINE) _Atomic ramie_time rough_time;
} ramie_crew_roll;

RAMIE_HIDDEN extern ramie_crew_roll ramie_crew;

static inline uint32_t ramie_crew_count(void)
{
    /* Acquire: pairs with ramie_worker_at(), which publishes a worker. */
    return ramie_load(&ramie_crew.count, acquire);
}

/* `worker` is the calling thread's. Release: whoever counts an end also counts its beginning, and
 * all that it began. */
RAMIE_INLINE void ramie_tally_add(ramie_worker *worker, ramie_tally tally, uint64_t amount)
{
    if (ramie_likely(worker))
        ramie_bump(&worker->tally[tally], amount, release);
    else
        ramie_fetch_add(&ramie_crew.tally[tally], amount, release);
}

uint64_t ramie_tally_sum(ramie_tally tally);

static inline bool ramie_worker_is_spare(const ramie_worker *worker)
{
    return worker->index >= ramie_load(&ramie_crew.workers, relaxed);
}

RAMIE_INLINE bool ramie_worker_nudged(ramie_worker *worker)
{
    return ramie_load(&worker->attention, relaxed) & RAMIE_NUDGED;
}

/* Returns worker `index`, making it if it is the first beyond the count, or NULL when memory runs
 * out. One thread calls it at a time. */
ramie_worker *ramie_worker_at(uint32_t index);

/* Runs the worker on the calling thread until it is retired.
 */
void ramie_worker_run(ramie_worker *worker);

/* Moves what waits outside the worker's queues into them: plain threads' jobs, its due timers, and
 * fibers that lacked a stack. */
void ramie_worker_gather(ramie_worker *worker);

static inline bool ramie_worker_starts_fresh(ramie_worker *worker)
{
    return ramie_load(&worker->role, relaxed) == RAMIE_SERVES_ALL;
}

/* Frees the slots of its empty rings, if they have more than `keep`. */
void ramie_worker_shrink_rings(ramie_worker *worker, uint32_t keep);

/* Makes the worker look at its mailbox and its role. */
void ramie_worker_alert(ramie_worker *worker);
