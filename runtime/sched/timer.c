/* A worker that starts a timer tells nobody. It goes on switching, and fires it in a round; or it
 * goes idle, and first sets the poller's alarm; or it gets stuck, and the watchdog fires it. */
#include "sched/timer.h"

#include "sched/poller.h"
#include "sched/runtime.h"
#include "sched/wait.h"

/* Made at the first start, and kept. */
static ramie_timers *outside;

int ramie_timers_prepare(void)
{
    if (!outside && (outside = ramie_alloc_zeroed(sizeof *outside)))
        ramie_store(&outside->earliest, RAMIE_FOREVER, relaxed);
    return outside ? 0 : -ENOMEM;
}

void ramie_timers_after_fork(void)
{
    outside = NULL;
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
static ramie_waiter *claim_due(ramie_timers *timers, ramie_time now)
{
    ramie_waiter *claimed = NULL;
    ramie_spin_lock(&timers->lock);
    for (ramie_wheel_entry *entry; !claimed && (entry = ramie_wheel_pop(&timers->wheel, now));) {
        ramie_waiter *waiter = ramie_container_of(entry, ramie_timer, entry)->waiter;
        if (ramie_waiter_claim(waiter, RAMIE_EXPIRED))
            claimed = waiter;
    }
    ramie_store(&timers->earliest, ramie_wheel_earliest(&timers->wheel), relaxed);
    ramie_spin_unlock(&timers->lock);
    return claimed;
}

void ramie_timers_fire(ramie_timers *timers, ramie_time now)
{
    while (ramie_load(&timers->earliest, relaxed) <= now) {
        ramie_waiter *waiter = claim_due(timers, now);
        if (!waiter)
            return;
        ramie_waiter_wake(waiter);
    }
}

ramie_time ramie_timers_fire_all(ramie_time now)
{
    ramie_time next = RAMIE_FOREVER;
    for (uint32_t i = 0, count = ramie_crew_count(); i <= count; i++) {
        ramie_timers *timers = i < count ? &ramie_crew.all[i]->timers : outside;
        ramie_timers_fire(timers, now);
        ramie_time earliest = ramie_load(&timers->earliest, relaxed);
        next = earliest < next ? earliest : next;
    }
    return next;
}
