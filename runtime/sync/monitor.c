#include "sync/monitor.h"

static const ramie_rule *rule_of(const ramie_case *c)
{
    return ramie_container_of(c->kind, const ramie_rule, kind);
}

static int64_t amount_of(const ramie_case *c)
{
    return (int64_t)c->data;
}

void ramie_monitor_serve_and_unlock(ramie_monitor *monitor)
{
    ramie_claims passed = {};
    for (ramie_case *c; (c = monitor->waiters.first);) {
        int64_t after = rule_of(c)->pass(monitor->value, amount_of(c));
        if (after == RAMIE_BLOCKED)
            break;
        ramie_case_queue_remove(&monitor->waiters, c);
        if (ramie_waiter_claim(c->waiter, RAMIE_CLAIMED)) {
            monitor->value = after;
            ramie_claims_add(&passed, c);
        }
    }
    ramie_batching_release(&monitor->lock);
    ramie_claims_complete(&passed, 0);
}

int ramie_monitor_attempt(ramie_case *c)
{
    ramie_monitor *monitor = ramie_monitor_lock(c->object);
    return ramie_monitor_pass_and_unlock(monitor, rule_of(c), amount_of(c)) ? 0 : RAMIE_PENDING;
}

int ramie_monitor_arm(ramie_case *c)
{
    ramie_monitor *monitor = ramie_monitor_lock(c->object);
    bool blocked = ramie_monitor_admit(monitor, rule_of(c), amount_of(c)) == RAMIE_BLOCKED;
    if (blocked)
        ramie_case_queue_push(&monitor->waiters, c);
    ramie_batching_release(&monitor->lock);
    return blocked ? 0 : RAMIE_PENDING;
}

/* A waiter that gives up may have been all that held up those behind it. */
void ramie_monitor_disarm(ramie_case *c)
{
    ramie_monitor *monitor = ramie_monitor_lock(c->object);
    ramie_case_queue_remove(&monitor->waiters, c);
    ramie_monitor_unlock(monitor);
}

int ramie_monitor_block(void *object, const ramie_rule *rule, int64_t amount, ramie_time deadline,
                        unsigned flags)
{
    if (deadline <= RAMIE_NOWAIT)
        return -ETIMEDOUT;
    ramie_case c = ramie_monitor_case(object, rule, amount);
    return ramie_wait_case(&c, deadline, flags);
}
