/* A monitor that lets nobody pass, so that only a signal's claim ends a wait. A signal goes to a
 * waiter whose deadline or cancellation has not claimed it first, so none is swallowed. */
#include "sync/monitor.h"

#include <ramie/lock.h>

static_assert(sizeof(ramie_monitor) == sizeof(ramie_cond), "it overlays the public struct");

static int64_t never(int64_t, int64_t)
{
    return RAMIE_BLOCKED;
}

static const ramie_rule signalled = RAMIE_RULE("condition", never);

int ramie_cond_wait(ramie_cond *cond, ramie_mutex *mutex, ramie_time deadline)
{
    if (deadline <= RAMIE_NOWAIT)
        return -ETIMEDOUT;
    ramie_fiber *self = ramie_self();
    if (ramie_fiber_cancelled(self))
        return -ECANCELED;
    ramie_case c = ramie_monitor_case(cond, &signalled, 0);
    ramie_wait_open(self, &c, RAMIE_WAIT_CANCELLABLE);
    (void)ramie_monitor_arm(&c);
    ramie_mutex_unlock(mutex);
    int result = ramie_wait_park(self, &c, deadline);
    ramie_mutex_lock(mutex);
    return result;
}

void ramie_cond_signal(ramie_cond *cond)
{
    ramie_monitor *monitor = ramie_monitor_lock(cond);
    ramie_case *c = ramie_case_queue_claim(&monitor->waiters);
    ramie_batching_release(&monitor->lock);
    if (c)
        ramie_case_complete(c, 0);
}

void ramie_cond_broadcast(ramie_cond *cond)
{
    ramie_claims woken = {};
    ramie_monitor *monitor = ramie_monitor_lock(cond);
    ramie_claims_add_all(&woken, &monitor->waiters);
    ramie_batching_release(&monitor->lock);
    ramie_claims_complete(&woken, 0);
}
