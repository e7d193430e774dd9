/* A worker that starts a timer tells nobody. It goes on switching, and fires it in a round; or it
 * comes to rest, and sets the poller's alarm; or it gets stuck, and the watchdog fires it. */
#include "sched/timer.h"

#include "sched/host.h"
#include "sched/poller.h"
#include "sched/runtime.h"
#include "sched/wait.h"

/* Made at the first start, and kept. */
static ramie_timers *outside;

/* Those of hosts, past and present. The list only grows. */
typedef struct loan {
    ramie_timers timers;
    _Atomic bool lent;
    struct loan *next;
} loan;

static _Atomic(loan *) loans;

int ramie_timers_prepare(void)
{
    if (!outside && (outside = ramie_alloc_zeroed(sizeof *outside)))
        ramie_store(&outside->earliest, RAMIE_FOREVER, relaxed);
    return outside ? 0 : -ENOMEM;
}

void ramie_timers_after_fork(void)
{
    outside = NULL;
    ramie_store(&loans, NULL, relaxed);
}

/* Takes timers that nobody uses, and winds them back, since the next host's clock may be behind. */
static bool borrow(loan *idle)
{
    ramie_spin_lock(&idle->timers.lock);
    bool taken = !ramie_load(&idle->lent, relaxed) && !idle->timers.wheel.levels;
    if (taken) {
        ramie_store(&idle->lent, true, relaxed);
        ramie_store(&idle->timers.earliest, RAMIE_FOREVER, relaxed);
        idle->timers.wheel.elapsed = 0;
    }
    ramie_spin_unlock(&idle->timers.lock);
    return taken;
}

ramie_timers *ramie_timers_lend(void)
{
    /* Acquire: pairs with the swap below. */
    for (loan *each = ramie_load(&loans, acquire); each; each = each->next)
        if (borrow(each))
            return &each->timers;
    loan *made = ramie_alloc_zeroed(sizeof *made);
    if (!made)
        return NULL;
    atomic_init(&made->timers.earliest, RAMIE_FOREVER);
    atomic_init(&made->lent, true);
    while (!ramie_cas(&loans, &made->next, made, acq_rel))
        ;
    return &made->timers;
}

void ramie_timers_take_back(ramie_timers *timers, bool adopt)
{
    ramie_spin_lock(&timers->lock);
    while (!adopt && ramie_wheel_pop(&timers->wheel, RAMIE_FOREVER))
        ;
    ramie_time earliest = ramie_wheel_earliest(&timers->wheel);
    ramie_store(&timers->earliest, earliest, relaxed);
    ramie_store(&ramie_container_of(timers, loan, timers)->lent, false, relaxed);
    ramie_spin_unlock(&timers->lock);
    if (earliest != RAMIE_FOREVER && !ramie_runtime_hold(NULL)) {
        ramie_poller_alarm(earliest);
        ramie_runtime_drop(NULL);
    }
}

static void insert(ramie_timers *timers, ramie_timer *timer)
{
    timer->timers = timers;
    ramie_spin_lock(&timers->lock);
    ramie_wheel_insert(&timers->wheel, &timer->entry);
    /* Relaxed: whoever must not miss it is ordered after ramie_poller_alarm() by the alarm's lock.
     */
    if (timer->entry.deadline < ramie_load(&timers->earliest, relaxed))
        ramie_store(&timers->earliest, timer->entry.deadline, relaxed);
    ramie_spin_unlock(&timers->lock);
}

int ramie_timer_start(ramie_timer *timer, ramie_waiter *waiter, ramie_time deadline)
{
    timer->waiter = waiter;
    timer->entry.deadline = deadline;
    ramie_worker *worker = ramie_this_thread()->worker;
    if (ramie_likely(worker)) {
        insert(&worker->timers, timer);
        return 0;
    }
    ramie_host *host = ramie_this_thread()->host;
    if (host) {
        insert(host->timers, timer);
        ramie_host_set_alarm(host, deadline);
        return 0;
    }
    int error = ramie_runtime_hold(NULL);
    if (error)
        return error;
    insert(outside, timer);
    ramie_poller_alarm(deadline);
    ramie_runtime_drop(NULL);
    return 0;
}

void ramie_timer_stop(ramie_timer *timer)
{
    ramie_timers *timers = timer->timers;
    ramie_spin_lock(&timers->lock);
    if (timer->entry.link)
        ramie_wheel_remove(&timers->wheel, &timer->entry);
    ramie_spin_unlock(&timers->lock);
}

/* Claims under the lock, which ramie_timer_stop() takes before the wait can end. */
static ramie_waiter *claim_due(ramie_timers *timers, ramie_time now, const _Atomic bool *unless)
{
    ramie_waiter *claimed = NULL;
    ramie_spin_lock(&timers->lock);
    bool allowed = !unless || !ramie_load(unless, relaxed);
    for (ramie_wheel_entry *entry;
         allowed && !claimed && (entry = ramie_wheel_pop(&timers->wheel, now));) {
        ramie_waiter *waiter = ramie_container_of(entry, ramie_timer, entry)->waiter;
        if (ramie_waiter_claim(waiter, RAMIE_EXPIRED))
            claimed = waiter;
    }
    if (allowed)
        ramie_store(&timers->earliest, ramie_wheel_earliest(&timers->wheel), relaxed);
    ramie_spin_unlock(&timers->lock);
    return claimed;
}

void ramie_timers_fire(ramie_timers *timers, ramie_time now)
{
    while (ramie_load(&timers->earliest, relaxed) <= now) {
        ramie_waiter *waiter = claim_due(timers, now, NULL);
        if (!waiter)
            return;
        ramie_tally_add(ramie_this_thread()->worker, RAMIE_TIMEOUTS, 1);
        ramie_waiter_wake(waiter);
    }
}

/* Fires what closed hosts have left, and returns when the next of that is due. */
static ramie_time fire_adopted(ramie_time now)
{
    ramie_time next = RAMIE_FOREVER;
    for (loan *each = ramie_load(&loans, acquire); each; each = each->next) {
        for (ramie_waiter *waiter; (waiter = claim_due(&each->timers, now, &each->lent));)
            ramie_waiter_wake(waiter);
        ramie_time earliest = ramie_load(&each->timers.earliest, relaxed);
        next = earliest < next && !ramie_load(&each->lent, relaxed) ? earliest : next;
    }
    return next;
}

/* To keep the alarm going for such a worker would have whoever polls take its fibers, for ever.
 * Sequentially consistent: one that comes to rest says so before it sets the alarm. */
static bool minds_its_timers(ramie_worker *worker)
{
    return ramie_load(&worker->rest, seq_cst) == RAMIE_AWAKE &&
           ramie_load(&worker->role, seq_cst) != RAMIE_RETIRED;
}

ramie_time ramie_timers_fire_all(ramie_time now)
{
    ramie_time next = fire_adopted(now);
    for (uint32_t i = 0, count = ramie_crew_count(); i <= count; i++) {
        ramie_timers *timers = i < count ? &ramie_crew.all[i]->timers : outside;
        ramie_timers_fire(timers, now);
        ramie_time earliest = ramie_load(&timers->earliest, relaxed);
        if (earliest < next && (i == count || !minds_its_timers(ramie_crew.all[i])))
            next = earliest;
    }
    return next;
}
