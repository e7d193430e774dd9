/* The reactor thread. While any worker runs it ticks, and on each tick it
 *
 *   nudges the workers, and so finds those that are stuck in one job;
 *   polls descriptors and fires timers if no worker does;
 *   has spares.c find threads for the work that the stuck ones hold up;
 *   has crowding.c bench workers that only get in one another's way;
 *   gives idle stacks back to the kernel.
 *
 * No wake-up depends on a tick, unless the worker that would have made it is in a long job. */
#include "reactor/watchdog.h"

#include "reactor/crowding.h"
#include "reactor/spares.h"
#include "sched/idle.h"
#include "sched/observer.h"
#include "sched/poller.h"
#include "sched/runtime.h"
#include "sched/stock.h"
#include "sys/futex.h"
#include "sys/kernel_thread.h"
#include "sys/topology.h"

#define TICK RAMIE_MILLISECOND
/* An idle stack or spare lasts between one and two of these. */
#define CHORE_PERIOD (250 * RAMIE_MILLISECOND)

/* Staying up for a few quiet ticks is cheaper than being woken for every request. */
enum {
    QUIET_TICKS = 4
};

typedef enum state {
    TICKING,
    SLEEPING,
    STOPPING
} state;

static struct {
    alignas(RAMIE_CACHE_LINE) _Atomic uint32_t state; /* a futex */
    bool started;
    pthread_t thread;
} watchdog;

static ramie_time note_time(void)
{
    ramie_time now = ramie_clock();
    ramie_store(&ramie_crew.rough_time, now, relaxed);
    return now;
}

void ramie_poller_watch(void)
{
    /* Sequentially consistent: the worker has said that it is awake, and rest() looks at that. */
    uint32_t sleeping = SLEEPING;
    if (ramie_load(&watchdog.state, seq_cst) == SLEEPING &&
        ramie_cas(&watchdog.state, &sleeping, TICKING, seq_cst)) {
        note_time();
        ramie_futex_wake(&watchdog.state);
    }
}

static bool is_awake(ramie_worker *worker)
{
    /* A late ramie_idle_rouse() may mark a worker that has no thread. */
    return ramie_load(&worker->rest, seq_cst) == RAMIE_AWAKE && worker->carrier;
}

/* Returns a number that changes whenever a worker has done anything. */
static uint64_t nudge_all(bool *any_awake)
{
    uint64_t progress = 0;
    bool any_stuck = false;
    *any_awake = false;
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        bool awake = is_awake(worker);
        bool stuck =
            awake && ramie_fetch_or(&worker->attention, RAMIE_NUDGED, relaxed) & RAMIE_NUDGED;
        if (stuck != ramie_load(&worker->stuck, relaxed))
            ramie_store(&worker->stuck, stuck, relaxed);
        *any_awake |= awake;
        any_stuck |= stuck;
        progress += ramie_load(&worker->picks, relaxed);
    }
    if (any_stuck != ramie_load(&ramie_crew.any_stuck, relaxed))
        ramie_store(&ramie_crew.any_stuck, any_stuck, relaxed);
    return progress;
}

/* The worker that was blocked in the reactor has left to run something. */
static void cover_for_poller(ramie_time now)
{
    bool any_stuck = ramie_load(&ramie_crew.any_stuck, relaxed);
    if (any_stuck)
        ramie_timers_fire_all(now);
    if (ramie_load(&ramie_idlers.polling, seq_cst))
        return;
    if (ramie_idle_wanting())
        ramie_idle_wake_one();
    else if (any_stuck)
        ramie_poller_poll();
}

static bool all_at_rest(void)
{
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++)
        if (is_awake(ramie_crew.all[i]))
            return false;
    return ramie_load(&ramie_idlers.polling, seq_cst);
}

/* Sleeps until a worker wakes or, if there are chores left, until they are due. */
static void rest(ramie_time chores_at)
{
    uint32_t expected = TICKING;
    if (!ramie_cas(&watchdog.state, &expected, SLEEPING, seq_cst))
        return;
    if (all_at_rest()) {
        ramie_observer_flush();
        ramie_stack_set_tended(false);
        bool chores = ramie_stack_pooled() || ramie_spares_linger() || ramie_stock_starving();
        ramie_futex_wait(&watchdog.state, SLEEPING, chores ? chores_at : RAMIE_FOREVER);
        ramie_stack_set_tended(true);
    }
    expected = SLEEPING;
    ramie_cas(&watchdog.state, &expected, TICKING, seq_cst);
}

static void do_chores(ramie_time now)
{
    ramie_observer_flush();
    ramie_stack_age();
    ramie_spares_retire(now - CHORE_PERIOD);
    /* Nothing announces that the host has freed address space. */
    if (ramie_stock_starving())
        ramie_idle_wake_one();
}

static void *watch(void *)
{
    ramie_runtime_enlist();
    ramie_topology_unpin();
    ramie_thread_ask_short_slice();
    ramie_stack_set_tended(true);
    ramie_spares spares = {};
    ramie_crowding crowding = {};
    ramie_time chores_at = 0;
    uint64_t last_progress = 0;
    unsigned quiet = 0;
    bool trimming = false;
    while (ramie_load(&watchdog.state, relaxed) != STOPPING) {
        ramie_time now = note_time();
        bool any_awake;
        uint64_t progress = nudge_all(&any_awake);
        quiet = any_awake || progress != last_progress ? 0 : quiet + 1;
        last_progress = progress;
        cover_for_poller(now);
        ramie_crowding_adjust(&crowding, now);
        if (!crowding.benched)
            ramie_spares_adjust(&spares, now);
        if (now >= chores_at) {
            do_chores(now);
            chores_at = now + CHORE_PERIOD;
            trimming = true;
        }
        trimming = trimming && ramie_stack_trim();
        if (quiet >= QUIET_TICKS && trimming)
            continue;
        if (quiet >= QUIET_TICKS)
            rest(chores_at);
        /* A whole tick from now: a worker that has had less is not stuck. */
        ramie_futex_wait(&watchdog.state, TICKING, ramie_clock() + TICK);
    }
    ramie_stack_set_tended(false);
    return NULL;
}

int ramie_poller_start(void)
{
    note_time();
    ramie_store(&watchdog.state, TICKING, relaxed);
    int error = ramie_thread_start(&watchdog.thread, "ramie-reactor", watch, NULL);
    watchdog.started = !error;
    return error;
}

void ramie_poller_stop(void)
{
    if (!watchdog.started)
        return;
    ramie_store(&watchdog.state, STOPPING, seq_cst);
    ramie_futex_wake(&watchdog.state);
    pthread_join(watchdog.thread, NULL);
    watchdog.started = false;
}

void ramie_watchdog_after_fork(void)
{
    watchdog.started = false;
}
