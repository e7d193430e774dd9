/* A stolen job drags several cache lines to the thief and back, and its joiner waits for them. Jobs
 * shorter than that run faster where they are. So a thief times its loot: after a futile theft it
 * takes few jobs and dozes (idle.c), and after a good one it takes up to half a queue. */
#include "sched/steal.h"

#include "sched/idle.h"
#include "sched/observer.h"
#include "sys/clock.h"

enum {
    FEWEST = 8,
    MOST = 4096,
    THEFT_NS = 2000, /* what a theft costs */
    JOB_NS = 700,    /* and each job in it */
    MOST_CREDIT_NS = 20000,
    PATIENCE_NS = 3000 /* that a victim has to reach its `next` job */
};

/* Inside both gates. Keeps the jobs' order. */
static uint32_t move_half(ramie_ring *to, ramie_ring *from, uint32_t limit)
{
    uint32_t half = (ramie_ring_length(from) + 1) / 2;
    uint32_t count = half < limit ? half : limit;
    if (count > to->capacity - ramie_ring_length(to))
        count = to->capacity - ramie_ring_length(to);
    for (uint32_t i = 0; i < count; i++) {
        ramie_job *job = ramie_ring_pop_oldest(from);
        ramie_ring_push_newest(to, job);
        if (i == 0 && job->run == ramie_fork_picked)
            return 1;
    }
    return count;
}

static bool stays_in_one_job(ramie_worker *victim)
{
    uint32_t picks = ramie_load(&victim->picks, relaxed);
    for (ramie_time until = ramie_clock() + PATIENCE_NS; ramie_clock() < until;)
        ramie_relax();
    return ramie_load(&victim->picks, relaxed) == picks;
}

static bool visit(ramie_gate *gate)
{
    enum {
        TRIES = 16
    }; /* a busy owner is inside much of the time, but never for long */
    for (unsigned tries = 0; tries < TRIES; tries++) {
        if (ramie_gate_try_visit(gate))
            return true;
        ramie_relax();
    }
    return false;
}

/* Returns how many jobs it took. */
static uint32_t rob(ramie_worker *thief, ramie_worker *victim, uint32_t limit)
{
    ramie_queues *own = &thief->queues, *other = &victim->queues;
    bool ready = ramie_ring_length(&other->ready);
    bool fresh = ramie_worker_starts_fresh(thief) && ramie_queues_hold_fresh(other);
    bool next =
        ramie_load(&other->next, relaxed) &&
        (ramie_load(&victim->stuck, relaxed) || (!ready && !fresh && stays_in_one_job(victim)));
    if (!ready && !fresh && !next)
        return 0;

    ramie_gate_open(&other->gate);
    ramie_gate_enter(&own->gate);
    /* Memory is found before the visit, which the victim may have to wait for. */
    if (ready || next)
        next &= ramie_ring_reserve(&own->ready, limit + 1);
    if (fresh)
        ramie_ring_reserve(&own->fresh, limit);
    uint32_t count = 0;
    if (visit(&other->gate)) {
        ramie_job *job = next ? ramie_load(&other->next, relaxed) : NULL;
        if (job) {
            ramie_store(&other->next, NULL, relaxed);
            ramie_ring_push_newest(&own->ready, job);
            count++;
        }
        count += move_half(&own->ready, &other->ready, limit);
        if (fresh)
            count += move_half(&own->fresh, &other->fresh, limit);
        ramie_gate_end_visit(&other->gate);
    }
    ramie_gate_leave(&own->gate);
    ramie_tally_add(thief, RAMIE_THEFTS, count > 0);
    ramie_tally_add(thief, RAMIE_STOLEN, count);
    if (count && ramie_observing())
        ramie_observe_theft(victim, count);
    return count;
}

/* The pinned workers by nearness, then the spares. */
static ramie_worker *victim_at(const ramie_worker *thief, uint32_t rank)
{
    uint32_t workers = ramie_load(&ramie_crew.workers, relaxed);
    return ramie_crew.all[thief->victims && rank < workers ? thief->victims[rank] : rank];
}

bool ramie_steal(ramie_worker *thief)
{
    struct ramie_thievery *thievery = &thief->thievery;
    if (thievery->limit < FEWEST)
        thievery->limit = FEWEST;
    for (uint32_t rank = 0, count = ramie_crew_count(); rank < count; rank++) {
        ramie_worker *victim = victim_at(thief, rank);
        if (victim != thief && (thievery->stolen = rob(thief, victim, thievery->limit))) {
            thievery->stolen_at = ramie_clock();
            return true;
        }
    }
    return false;
}

void ramie_steal_afresh(ramie_worker *thief)
{
    thief->thievery = (struct ramie_thievery){.limit = MOST};
}

void ramie_steal_from_stuck(ramie_worker *thief)
{
    for (uint32_t rank = 0, count = ramie_crew_count(); rank < count; rank++) {
        ramie_worker *victim = victim_at(thief, rank);
        if (victim != thief && ramie_load(&victim->stuck, relaxed) && rob(thief, victim, MOST))
            ramie_idle_notify();
    }
}

bool ramie_steal_was_futile(ramie_worker *thief)
{
    struct ramie_thievery *thievery = &thief->thievery;
    if (!thievery->stolen)
        return false;
    int64_t took = ramie_clock() - thievery->stolen_at;
    /* Parallel loops, whose forks are stolen singly, end in scraps: good thefts pay for a few. */
    if (thievery->stolen > 1)
        thievery->credit = 0;
    int64_t balance = thievery->credit + took - THEFT_NS - (int64_t)thievery->stolen * JOB_NS;
    bool futile = balance < 0;
    thievery->credit = futile ? 0 : balance < MOST_CREDIT_NS ? balance : MOST_CREDIT_NS;
    thievery->stolen = 0;
    thievery->spins = !futile;
    if (futile) {
        thievery->limit = FEWEST;
    } else {
        thievery->limit = thievery->limit < MOST / 2 ? 2 * thievery->limit : MOST;
        thievery->doze = took < thievery->doze ? thievery->doze / 2 : 0;
    }
    return futile;
}
