/* A worker's stealable work, and the order in which it runs.
 *
 *   next    the first job woken by the one that runs; it follows at once, while its data is cached
 *   ready   yields and other wake-ups, first in, first out
 *   fresh   jobs that have not started, last in, first out, which keeps a tree to a few stacks
 *
 * `ready` and `fresh` take turns. fairness.c bounds what `next` and the top of `fresh` can take. */
#pragma once

#include "sched/gate.h"
#include "sched/ring.h"

typedef struct ramie_queues {
    ramie_gate gate; /* protects the rest */
    _Atomic(ramie_job *) next;
    ramie_ring ready;
    ramie_ring fresh;
} ramie_queues;

/* The owner's state of turn-taking. */
typedef struct ramie_turns {
    bool fresh_next;   /* `ready` had the last turn */
    bool fresh_served; /* since fairness.c last looked */
} ramie_turns;

/* Inside the gate. Returns NULL if there is nothing. */
RAMIE_INLINE ramie_job *ramie_queues_pop(ramie_queues *queues, ramie_turns *turns)
{
    ramie_job *job = ramie_load(&queues->next, relaxed);
    if (job) {
        ramie_store(&queues->next, NULL, relaxed);
        return job;
    }
    bool has_ready = ramie_ring_length(&queues->ready);
    if (ramie_ring_length(&queues->fresh) && (ramie_likely(!has_ready) || turns->fresh_next)) {
        *turns = (ramie_turns){.fresh_served = true};
        return ramie_ring_pop_newest(&queues->fresh);
    }
    turns->fresh_next = has_ready;
    return has_ready ? ramie_ring_pop_oldest(&queues->ready) : NULL;
}

/* Glances, from outside the gate. */

static inline bool ramie_queues_hold_woken(ramie_queues *queues)
{
    return ramie_load(&queues->next, relaxed) || ramie_ring_length(&queues->ready);
}

static inline bool ramie_queues_hold_fresh(ramie_queues *queues)
{
    return ramie_ring_length(&queues->fresh);
}

static inline uint32_t ramie_queues_length(ramie_queues *queues)
{
    return (ramie_load(&queues->next, relaxed) != NULL) + ramie_ring_length(&queues->ready) +
           ramie_ring_length(&queues->fresh);
}
