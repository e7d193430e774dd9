/* An idle worker is in one of three counts:
 *
 *   searching   it is looking at the others' queues
 *   dozing      there is work that is better left where it is; it will look again shortly
 *   asleep      there is none; one sleeper blocks in the reactor, the rest on futexes
 *
 * Whoever queues a job wakes a sleeper only if nobody searches or dozes, so a busy pair of fibers
 * makes no system calls. In return, whoever leaves only sleepers behind must look once more, after
 * changing the counts. Either that look sees the job, or the job's sender sees the new counts:
 * an inbox push is sequentially consistent, and so is entering a gate once work_in_sight() has
 * opened it.
 *
 * RAMIE_WAKING keeps senders from waking a second worker while the first is on its way. It is set
 * only while some worker is counted as resting, and every worker clears it as it stops resting. */
#include "sched/idle.h"

#include "sched/poller.h"
#include "sched/runtime.h"
#include "sched/steal.h"
#include "sched/stock.h"
#include "sys/futex.h"

enum {
    SPIN_NS = 40000,  /* a few futex wake-ups' worth */
    GLANCE_NS = 1500, /* each look at a queue costs its owner a cache miss */
    FIRST_DOZE_NS = 20000,
    LAST_DOZE_NS = 500000,
    /* What a sleeper keeps. */
    IDLE_STACKS = 8,
    IDLE_RING = 16384,
};

ramie_idle_roll ramie_idlers;

static void signal_rest(ramie_worker *worker, uint32_t rest)
{
    if (rest == RAMIE_POLLING)
        ramie_poller_interrupt();
    else if (rest != RAMIE_AWAKE)
        ramie_futex_wake(&worker->rest);
}

void ramie_idle_rouse(ramie_worker *worker)
{
    if (ramie_load(&worker->rest, seq_cst) != RAMIE_AWAKE)
        signal_rest(worker, ramie_exchange(&worker->rest, RAMIE_AWAKE, seq_cst));
}

static bool rouse_any(ramie_rest wanted)
{
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        uint32_t rest = wanted;
        if (ramie_load(&worker->rest, seq_cst) == rest &&
            ramie_cas(&worker->rest, &rest, RAMIE_AWAKE, seq_cst)) {
            signal_rest(worker, wanted);
            return true;
        }
    }
    return false;
}

void ramie_idle_wake_one(void)
{
    uint64_t counts = ramie_load(&ramie_idlers.counts, seq_cst);
    do {
        if (!counts || counts >= RAMIE_ONE_SEARCHING)
            return;
    } while (!ramie_cas(&ramie_idlers.counts, &counts, counts | RAMIE_WAKING, seq_cst));
    /* If both find nobody, a counted worker is awake already and has yet to clear the flag. */
    if (!rouse_any(RAMIE_RESTING))
        rouse_any(RAMIE_POLLING);
}

void ramie_idle_resign(void)
{
    if (ramie_inbox_holds(&ramie_crew.woken) || ramie_inbox_holds(&ramie_crew.fresh) ||
        !ramie_load(&ramie_idlers.polling, seq_cst))
        ramie_idle_wake_one();
}

static bool has_mail(ramie_worker *worker)
{
    return ramie_load(&worker->attention, seq_cst) & RAMIE_MAIL;
}

static bool inboxes_hold_work_for(ramie_worker *worker)
{
    return ramie_inbox_holds(&ramie_crew.woken) ||
           (ramie_worker_starts_fresh(worker) && ramie_inbox_holds(&ramie_crew.fresh));
}

static bool queues_hold_work_for(ramie_worker *worker, ramie_queues *queues)
{
    return ramie_queues_hold_woken(queues) ||
           (ramie_worker_starts_fresh(worker) && ramie_queues_hold_fresh(queues));
}

static bool has_work(ramie_worker *worker)
{
    return queues_hold_work_for(worker, &worker->queues) || has_mail(worker);
}

static bool work_in_sight(ramie_worker *worker)
{
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_queues *queues = &ramie_crew.all[i]->queues;
        if (queues == &worker->queues)
            continue;
        if (queues_hold_work_for(worker, queues))
            return true;
        ramie_gate_open(&queues->gate);
        if (!ramie_gate_at_rest(&queues->gate) || queues_hold_work_for(worker, queues))
            return true;
    }
    return false;
}

static bool others_awake(const ramie_worker *worker)
{
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++)
        if (i != worker->index && ramie_load(&ramie_crew.all[i]->rest, relaxed) == RAMIE_AWAKE)
            return true;
    return false;
}

typedef struct rest {
    ramie_worker *worker;
    uint64_t counted_as;
    bool polls;
    bool roused;
} rest;

/* Returns the counts as it leaves them. */
static uint64_t begin_rest(const rest *resting)
{
    ramie_store(&resting->worker->rest, resting->polls ? RAMIE_POLLING : RAMIE_RESTING, seq_cst);
    uint64_t change = resting->counted_as - RAMIE_ONE_SEARCHING;
    return ramie_fetch_add(&ramie_idlers.counts, change, seq_cst) + change;
}

static void end_rest(void *arg)
{
    rest *resting = arg;
    ramie_worker *worker = resting->worker;
    resting->roused = ramie_exchange(&worker->rest, RAMIE_AWAKE, seq_cst) == RAMIE_AWAKE;
    if (resting->polls)
        ramie_store(&ramie_idlers.polling, false, seq_cst);
    uint64_t counts = ramie_load(&ramie_idlers.counts, relaxed);
    while (!ramie_cas(&ramie_idlers.counts, &counts,
                      (counts & ~RAMIE_WAKING) - resting->counted_as + RAMIE_ONE_SEARCHING,
                      seq_cst))
        ;
    /* A tick from before the rest does not mean that the worker is stuck. */
    if (ramie_worker_nudged(worker))
        ramie_fetch_and(&worker->attention, (uint8_t)~RAMIE_NUDGED, relaxed);
    ramie_poller_watch();
}

static void block_on_futex(ramie_worker *worker, ramie_time deadline)
{
    while (ramie_load(&worker->rest, acquire) == RAMIE_RESTING &&
           ramie_futex_wait(&worker->rest, RAMIE_RESTING, deadline))
        ;
}

static void poll_if_nobody_does(void)
{
    if (!ramie_load(&ramie_idlers.polling, relaxed))
        ramie_poller_poll();
}

static void doze(ramie_worker *worker)
{
    int64_t *length = &worker->thievery.doze;
    *length = *length < FIRST_DOZE_NS ? FIRST_DOZE_NS : *length * 2;
    *length = *length > LAST_DOZE_NS ? LAST_DOZE_NS : *length;
    ramie_time until = ramie_clock() + *length,
               timer = ramie_load(&worker->timers.earliest, relaxed);
    rest resting = {.worker = worker, .counted_as = RAMIE_ONE_DOZING};
    begin_rest(&resting);
    if (!has_mail(worker) && !inboxes_hold_work_for(worker))
        block_on_futex(worker, until < timer ? until : timer);
    end_rest(&resting);
    poll_if_nobody_does();
}

/* Returns whether it was led to expect work that is another's. */
static bool sleep_deeply(ramie_worker *worker)
{
    ramie_worker_shrink_rings(worker, IDLE_RING);
    ramie_stock_shrink(worker, IDLE_STACKS);
    ramie_gate_share(&worker->queues.gate);
    rest resting = {.worker = worker,
                    .counted_as = RAMIE_ONE_ASLEEP,
                    .polls = !ramie_exchange(&ramie_idlers.polling, true, seq_cst)};
    bool only_sleepers = (begin_rest(&resting) & ~RAMIE_WAKING) < RAMIE_ONE_DOZING;
    /* Sequentially consistent: this sees that the poller has left, or that one sees the count. */
    bool poller_left = !resting.polls && !ramie_load(&ramie_idlers.polling, seq_cst);
    if (poller_left || has_mail(worker) || inboxes_hold_work_for(worker) ||
        (only_sleepers && work_in_sight(worker))) {
        end_rest(&resting);
        return true;
    }
    ramie_poller_alarm(ramie_load(&worker->timers.earliest, relaxed));
    ramie_tally_add(worker, RAMIE_SLEEPS, 1);
    worker->thievery.fed_busy = false;
    if (resting.polls) {
        ramie_poller_block(end_rest, &resting);
    } else {
        block_on_futex(worker, RAMIE_FOREVER);
        end_rest(&resting);
    }
    /* To poll for a busy worker would cost a sleep an event. That one polls in batches. */
    return resting.roused || worker->thievery.fed_busy;
}

static bool gather(ramie_worker *worker)
{
    /* Work from a plain thread tends to be followed by more. */
    worker->thievery.spins |= inboxes_hold_work_for(worker) && ramie_runtime_cpus() > 1;
    ramie_worker_gather(worker);
    return has_work(worker);
}

/* Spins for a while only if the last work came from another thread. A server, whose work comes from
 * the reactor, would just burn CPU. */
static bool search(ramie_worker *worker)
{
    if (worker->thievery.spins || others_awake(worker)) {
        poll_if_nobody_does();
        if (has_work(worker))
            return true;
    }
    for (ramie_time until = 0; !ramie_steal(worker);) {
        if (!worker->thievery.spins)
            return false;
        ramie_time now = ramie_clock();
        until = until ? until : now + SPIN_NS;
        if (now >= until)
            return worker->thievery.spins = false;
        do
            ramie_relax();
        while (ramie_clock() < now + GLANCE_NS && !inboxes_hold_work_for(worker));
        if (gather(worker))
            break;
    }
    return true;
}

static void stop_searching(ramie_worker *worker)
{
    ramie_fetch_sub(&ramie_idlers.counts, RAMIE_ONE_SEARCHING, seq_cst);
    if (inboxes_hold_work_for(worker) ||
        (ramie_idle_wanting() &&
         (ramie_queues_length(&worker->queues) > 1 || work_in_sight(worker))))
        ramie_idle_wake_one();
}

static bool should_doze(const ramie_worker *worker)
{
    uint64_t dozing = ramie_load(&ramie_idlers.counts, relaxed) % RAMIE_ONE_SEARCHING;
    return dozing < RAMIE_ONE_DOZING && others_awake(worker);
}

void ramie_idle_until_work(ramie_worker *worker)
{
    ramie_fetch_add(&ramie_idlers.counts, RAMIE_ONE_SEARCHING, seq_cst);
    worker->aging.period = 0;
    ramie_pace_add(&ramie_this_thread()->pace.idlings, 1);
    bool shy = ramie_steal_was_futile(worker), expects_work = false;
    while (!gather(worker) && (shy || !search(worker))) {
        /* Each time, since polling may have ended a plain thread's wait, and with it a hold. */
        ramie_runtime_note_idle();
        if ((shy || expects_work) && should_doze(worker)) {
            doze(worker);
            expects_work = false;
        } else {
            expects_work = sleep_deeply(worker);
        }
        shy = false;
    }
    stop_searching(worker);
}
