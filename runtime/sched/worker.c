/* The worker's root: the loop on its thread's own stack. Fibers switch straight to one another, and
 * come here only at the end of a round, with nothing to run, or with a job they cannot start. */
#include "sched/worker.h"

#include "sched/dispatch.h"
#include "sched/fairness.h"
#include "sched/poller.h"
#include "sched/runtime.h"
#include "sched/steal.h"
#include "sys/futex.h"

#include <string.h>

/* How often a busy worker looks at descriptors, which costs a system call. */
enum {
    POLL_NS = 100000
};

ramie_crew_roll ramie_crew;

static void refuse_to_block(ramie_waiter *, ramie_time)
{
    ramie_panic("a blocking wait inside a future's poll, or another callback with no fiber");
}

const ramie_target ramie_target_root = {.block = refuse_to_block};

ramie_worker *ramie_worker_at(uint32_t index)
{
    if (index < ramie_crew_count())
        return ramie_crew.all[index];
    ramie_worker *worker = ramie_alloc_lines(sizeof *worker);
    if (!worker)
        return NULL;
    memset(worker, 0, sizeof *worker);
    ramie_gate_init(&worker->queues.gate);
    ramie_ring_reset(&worker->queues.ready, worker->ready_slots);
    ramie_ring_reset(&worker->queues.fresh, worker->fresh_slots);
    worker->root.waiter.target = &ramie_target_root;
    worker->index = (uint16_t)index;
    worker->birthplace = (uint16_t)(index + 1);
    atomic_init(&worker->rest, RAMIE_DORMANT);
    atomic_init(&worker->timers.earliest, RAMIE_FOREVER);
    ramie_crew.all[index] = worker;
    ramie_store(&ramie_crew.count, index + 1, release);
    return worker;
}

uint64_t ramie_tally_sum(ramie_tally tally)
{
    uint64_t sum = ramie_load(&ramie_crew.tally[tally], acquire);
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++)
        sum += ramie_load(&ramie_crew.all[i]->tally[tally], acquire);
    return sum;
}

void ramie_worker_shrink_rings(ramie_worker *worker, uint32_t keep)
{
    ramie_queues *queues = &worker->queues;
    if (queues->ready.capacity <= keep && queues->fresh.capacity <= keep)
        return;
    ramie_gate_enter(&queues->gate);
    if (!ramie_ring_length(&queues->ready))
        ramie_ring_reset(&queues->ready, worker->ready_slots);
    if (!ramie_ring_length(&queues->fresh))
        ramie_ring_reset(&queues->fresh, worker->fresh_slots);
    ramie_gate_leave(&queues->gate);
}

void ramie_worker_alert(ramie_worker *worker)
{
    /* Sequentially consistent: a worker that comes to rest says so, then looks at this. */
    ramie_fetch_or(&worker->attention, RAMIE_MAIL, seq_cst);
    ramie_idle_rouse(worker);
}

/* Jobs that find no room go back. Plain threads' new jobs enter at the old end of `fresh`, so that
 * they start in the order of their spawning. */
static void drain(ramie_worker *worker, ramie_inbox *inbox, ramie_ring *ring)
{
    ramie_job_list jobs = ramie_inbox_take(inbox);
    if (!jobs.first)
        return;
    ramie_gate_enter(&worker->queues.gate);
    while (jobs.first && ramie_ring_reserve(ring, 1)) {
        if (ring == &worker->queues.fresh)
            ramie_ring_push_oldest(ring, ramie_job_list_take(&jobs));
        else
            ramie_ring_push_newest(ring, ramie_job_list_take(&jobs));
    }
    ramie_gate_leave(&worker->queues.gate);
    while (jobs.first)
        ramie_inbox_push(inbox, ramie_job_list_take(&jobs));
    ramie_idle_notify();
}

void ramie_worker_gather(ramie_worker *worker)
{
    drain(worker, &ramie_crew.woken, &worker->queues.ready);
    if (ramie_worker_starts_fresh(worker))
        drain(worker, &ramie_crew.fresh, &worker->queues.fresh);
    if (ramie_load(&worker->timers.earliest, relaxed) != RAMIE_FOREVER)
        ramie_timers_fire(&worker->timers, ramie_clock());
    ramie_stock_relieve(worker);
}

static void end_round(ramie_worker *worker, ramie_time now, bool nudged)
{
    ramie_worker_gather(worker);
    if (now >= worker->poll_at && !ramie_load(&ramie_idlers.polling, relaxed)) {
        worker->poll_at = now + POLL_NS;
        ramie_poller_poll();
    }
    if (nudged && ramie_load(&ramie_crew.any_stuck, relaxed))
        ramie_steal_from_stuck(worker);
}

static ramie_job *pop_woken(ramie_queues *queues, bool fair)
{
    ramie_job *job = ramie_load(&queues->next, relaxed);
    if (ramie_ring_length(&queues->ready) && (fair || !job))
        return ramie_ring_pop_oldest(&queues->ready);
    ramie_store(&queues->next, NULL, relaxed);
    return job;
}

static ramie_job *pop(ramie_worker *worker, ramie_role role, bool round, bool nudged)
{
    ramie_time now = round ? ramie_clock() : 0;
    if (role < RAMIE_SERVES_WOKEN) {
        /* Bound fibers may keep it from ever resting, and so from setting the poller's alarm. */
        if (round)
            ramie_timers_fire(&worker->timers, now);
        return NULL;
    }
    if (round)
        end_round(worker, now, nudged);
    ramie_queues *queues = &worker->queues;
    ramie_gate_enter(&queues->gate);
    uint32_t fresh = ramie_ring_length(&queues->fresh);
    if (worker->keeps_forks)
        role = RAMIE_SERVES_WOKEN;
    ramie_job *job = role == RAMIE_SERVES_WOKEN ? pop_woken(queues, round)
                     : round                    ? ramie_fair_pop(worker, now, nudged)
                                                : ramie_queues_pop(queues, &worker->turns);
    if (ramie_worker_is_spare(worker))
        ramie_store(&worker->runs_woken, job && ramie_ring_length(&queues->fresh) == fresh,
                    relaxed);
    ramie_gate_leave(&queues->gate);
    return job;
}

/* Leaves the worker's jobs to the others. */
static void hand_over(ramie_worker *worker)
{
    ramie_queues *queues = &worker->queues;
    bool any = false;
    ramie_gate_enter(&queues->gate);
    for (ramie_job *job; (job = pop_woken(queues, false)); any = true)
        ramie_inbox_push(&ramie_crew.woken, job);
    for (; ramie_ring_length(&queues->fresh); any = true)
        ramie_inbox_push(&ramie_crew.fresh, ramie_ring_pop_newest(&queues->fresh));
    ramie_gate_leave(&queues->gate);
    ramie_gate_share(&queues->gate);
    if (any)
        ramie_idle_wake_one();
}

/* Takes the tick and the mail, and returns whether there was a tick. */
static bool take_attention(ramie_worker *worker)
{
    enum {
        TAKEN = RAMIE_NUDGED | RAMIE_MAIL
    };
    if (!(ramie_load(&worker->attention, relaxed) & TAKEN))
        return false;
    uint8_t attention = ramie_fetch_and(&worker->attention, (uint8_t)~TAKEN, seq_cst);
    for (ramie_job_list mail = ramie_inbox_take(&worker->mailbox); mail.first;)
        ramie_job_list_append(&worker->bound, ramie_job_list_take(&mail));
    return attention & RAMIE_NUDGED;
}

static void set_careful(ramie_worker *worker)
{
    bool careful = worker->bound.first || ramie_worker_is_spare(worker) ||
                   !ramie_worker_starts_fresh(worker) || ramie_observing();
    if (careful == !!(ramie_load(&worker->attention, relaxed) & RAMIE_CAREFUL))
        return;
    if (careful)
        ramie_fetch_or(&worker->attention, RAMIE_CAREFUL, relaxed);
    else
        ramie_fetch_and(&worker->attention, (uint8_t)~RAMIE_CAREFUL, relaxed);
}

static void requeue(ramie_worker *worker, ramie_job *job)
{
    if (ramie_fiber_of_job(job)->waiter.target == &ramie_target_bound)
        ramie_job_list_append(&worker->bound, job);
    else
        ramie_job_defer(job);
}

/* Bound fibers take turns with the rest. Returns NULL if there is nothing to run. */
static ramie_job *choose(ramie_worker *worker, ramie_role role, bool nudged)
{
    uint32_t picks = ramie_load(&worker->picks, relaxed);
    ramie_store(&worker->picks, picks + 1, relaxed);
    bool round = nudged || picks % RAMIE_ROUND == 0;
    bool bound_turn = worker->bound.first && worker->bound_next && !round;
    ramie_job *job = bound_turn ? NULL : pop(worker, role, round, nudged);
    worker->bound_next = job != NULL;
    if (!job)
        job = ramie_job_list_take(&worker->bound);

    ramie_job *yielded = worker->yielded;
    worker->yielded = NULL;
    worker->keeps_forks = false;
    if (yielded && !job && role >= RAMIE_SERVES_WOKEN)
        job = yielded;
    else if (yielded)
        requeue(worker, yielded);
    if (role < RAMIE_SERVES_WOKEN)
        hand_over(worker);
    set_careful(worker);
    return job;
}

/* A fiber can be woken before its thread has switched away from it. Returns NULL, with the fiber
 * queued again, if that thread seems to have been preempted there. */
static void *await_switch(ramie_fiber *fiber)
{
    enum {
        TURNS = 10
    };
    for (unsigned turns = 0; turns < TURNS; ramie_backoff(&turns)) {
        void *sp = ramie_context_take(&fiber->context);
        if (sp)
            return sp;
    }
    ramie_job_defer(&fiber->job);
    return NULL;
}

static void run(ramie_thread *thread, ramie_worker *worker, ramie_job *job)
{
    if (job->run) {
        if (ramie_observing())
            ramie_observe_run(worker, job);
        job->run(job);
        if (ramie_observing())
            ramie_observe_return(worker);
        return;
    }
    ramie_fiber *fiber = ramie_fiber_of_job(job);
    if (fiber->wants_home) {
        fiber->wants_home = false;
        ramie_fiber_bind(fiber);
    }
    void *sp = fiber->stack ? await_switch(fiber) : ramie_stock_equip(worker, fiber);
    if (!sp)
        return;
    worker->starting = fiber;
    if (ramie_observing())
        ramie_observe_run(worker, job);
    ramie_switch_to_fiber(thread, &worker->root, fiber, sp);
    if (ramie_observing())
        ramie_observe_return(worker);
    if (worker->spent) {
        ramie_stock_return(worker, worker->spent);
        worker->spent = NULL;
    }
}

/* A spare that is not needed, or a benched worker, waits for mail, outside the counts of idle
 * workers. */
static void lie_dormant(ramie_worker *worker)
{
    ramie_store(&worker->runs_woken, false, relaxed);
    ramie_stock_shrink(worker, 0);
    ramie_store(&worker->rest, RAMIE_DORMANT, seq_cst);
    ramie_poller_alarm(ramie_load(&worker->timers.earliest, relaxed));
    ramie_idle_resign();
    ramie_runtime_note_idle();
    while (!(ramie_load(&worker->attention, seq_cst) & RAMIE_MAIL) &&
           ramie_load(&worker->rest, seq_cst) == RAMIE_DORMANT)
        ramie_futex_wait(&worker->rest, RAMIE_DORMANT, RAMIE_FOREVER);
    ramie_store(&worker->rest, RAMIE_AWAKE, seq_cst);
    ramie_poller_watch();
    if (!ramie_worker_is_spare(worker))
        ramie_steal_afresh(worker);
}

/* Returns NULL once the worker is retired. */
static ramie_job *next_job(ramie_worker *worker)
{
    ramie_job *job = worker->handed;
    worker->handed = NULL;
    if (job || (!worker->yielded && (job = ramie_pick(worker))))
        return job;
    for (;;) {
        bool nudged = take_attention(worker);
        ramie_role role = ramie_load(&worker->role, acquire);
        if ((job = choose(worker, role, nudged)))
            return job;
        if (worker->bound.first)
            continue;
        if (role == RAMIE_RETIRED)
            return NULL;
        if (role == RAMIE_SERVES_NONE) {
            lie_dormant(worker);
            continue;
        }
        ramie_idle_until_work(worker);
        /* Benched while it searched, it may be too busy with bound fibers to lie dormant. */
        if (ramie_load(&worker->role, relaxed) == RAMIE_SERVES_NONE)
            ramie_idle_resign();
    }
}

void ramie_worker_run(ramie_worker *worker)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_thread_prepare(thread);
    thread->worker = worker;
    thread->fiber = &worker->root;
    worker->stack_order = ramie_stack_order(ramie_runtime_config()->stack_size);
    /* A record has one byte for it, so the fibers of later workers have none. */
    uint8_t birthplace = worker->birthplace <= UINT8_MAX ? (uint8_t)worker->birthplace : 0;
    worker->traits = (ramie_fiber){.birthplace = birthplace, .needs = worker->stack_order}.traits;
    set_careful(worker);

    for (ramie_job *job; (job = next_job(worker));)
        run(thread, worker, job);

    thread->worker = NULL;
    thread->fiber = NULL;
    ramie_stock_shrink(worker, 0);
    ramie_cache_clear(&worker->fibers, sizeof(ramie_fiber));
    ramie_worker_shrink_rings(worker, 0);
    ramie_gate_share(&worker->queues.gate);
}
