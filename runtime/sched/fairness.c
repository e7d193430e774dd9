/* Two orders in queues.h can starve. A pair that wakes each other keeps `next` full, so each round
 * sends that job to the back of `ready`. A fiber that spawns for ever buries the old end of
 * `fresh`, so the oldest gets a turn now and then.
 *
 * In a tree such a turn opens another path, and every path holds stacks. So the time between turns
 * doubles whenever one made `fresh` longer; after one that did not, the next round has another. */
#include "sched/fairness.h"

#include "sched/dispatch.h"

#define FIRST_PERIOD RAMIE_MILLISECOND
#define LAST_PERIOD (128 * RAMIE_MILLISECOND)

static bool oldest_is_due(ramie_worker *worker, ramie_time now)
{
    struct ramie_aging *aging = &worker->aging;
    uint32_t length = ramie_ring_length(&worker->queues.fresh);
    if (!length || !aging->period) {
        int64_t period = length ? FIRST_PERIOD : 0;
        *aging = (struct ramie_aging){.period = period, .turn_at = now + period};
        return false;
    }
    if (!aging->judging)
        return now >= aging->turn_at;
    aging->judging = false;
    if (length > aging->length_after) {
        aging->period = aging->period < LAST_PERIOD ? 2 * aging->period : LAST_PERIOD;
        aging->turn_at = now + aging->period;
    }
    return false;
}

static ramie_job *pop_oldest(ramie_worker *worker)
{
    ramie_job *job = ramie_ring_pop_oldest(&worker->queues.fresh);
    worker->aging.length_after = ramie_ring_length(&worker->queues.fresh);
    worker->aging.judging = true;
    worker->turns.fresh_served = true;
    /* The next pick ends a round too, and judges this turn. */
    ramie_bump(&worker->picks, -ramie_load(&worker->picks, relaxed) % RAMIE_ROUND, relaxed);
    return job;
}

ramie_job *ramie_fair_pop(ramie_worker *worker, ramie_time now, bool early)
{
    ramie_queues *queues = &worker->queues;
    ramie_job *next = ramie_load(&queues->next, relaxed);
    if (oldest_is_due(worker, now) && !(early && next))
        return pop_oldest(worker);
    if (next && ramie_ring_reserve(&queues->ready, 1)) {
        ramie_ring_push_newest(&queues->ready, next);
        ramie_store(&queues->next, NULL, relaxed);
    }
    worker->turns = (ramie_turns){.fresh_next = !worker->turns.fresh_served};
    return ramie_queues_pop(queues, &worker->turns);
}
