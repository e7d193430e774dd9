/* A number and a queue of waiters under one lock. Semaphores, read-write locks, wait groups, events
 * and barriers are each a rule for when a waiter may pass, and what that does to the number.
 *
 * Invariant: while the lock is free, the first waiter cannot pass. Whoever changes the number
 * passes waiters on their behalf, and a newcomer who would change it queues behind them, so none
 * starves. The unlock is each call's last access, so a waiter that has passed may free the object.
 */
#pragma once

#include "sync/batching_lock.h"
#include "sync/claims.h"

typedef struct RAMIE_OVERLAY ramie_monitor {
    ramie_batching_lock lock;
    uint32_t parties; /* a barrier's; constant */
    int64_t value;
    ramie_case_queue waiters;
} ramie_monitor;

#define RAMIE_BLOCKED INT64_MIN

/* The `kind` of a monitor's cases, whose `data` is their `amount`. */
typedef struct ramie_rule {
    ramie_case_kind kind;
    /* The value once a waiter has passed, or RAMIE_BLOCKED. */
    int64_t (*pass)(int64_t value, int64_t amount);
} ramie_rule;

int ramie_monitor_attempt(ramie_case *c);
int ramie_monitor_arm(ramie_case *c);
void ramie_monitor_disarm(ramie_case *c);

#define RAMIE_RULE(doing, rule)                                                                    \
    {.kind = {.name = (doing),                                                                     \
              .attempt = ramie_monitor_attempt,                                                    \
              .arm = ramie_monitor_arm,                                                            \
              .disarm = ramie_monitor_disarm},                                                     \
     .pass = (rule)}

RAMIE_INLINE ramie_case ramie_monitor_case(void *object, const ramie_rule *rule, int64_t amount)
{
    return (ramie_case){.kind = &rule->kind, .object = object, .data = (void *)amount};
}

RAMIE_INLINE ramie_monitor *ramie_monitor_lock(void *object)
{
    ramie_monitor *monitor = object;
    ramie_batching_acquire(&monitor->lock);
    return monitor;
}

void ramie_monitor_serve_and_unlock(ramie_monitor *monitor);

/* Passes and wakes those that now can. */
RAMIE_INLINE void ramie_monitor_unlock(ramie_monitor *monitor)
{
    if (ramie_unlikely(monitor->waiters.first))
        ramie_monitor_serve_and_unlock(monitor);
    else
        ramie_batching_release(&monitor->lock);
}

RAMIE_INLINE int64_t ramie_monitor_value(void *object)
{
    ramie_monitor *monitor = ramie_monitor_lock(object);
    int64_t value = monitor->value;
    ramie_batching_release(&monitor->lock);
    return value;
}

/* Under the lock: the value once a newcomer has passed, or RAMIE_BLOCKED. */
RAMIE_INLINE int64_t ramie_monitor_admit(const ramie_monitor *monitor, const ramie_rule *rule,
                                         int64_t amount)
{
    int64_t after = rule->pass(monitor->value, amount);
    return ramie_unlikely(monitor->waiters.first) && after != monitor->value ? RAMIE_BLOCKED
                                                                             : after;
}

/* Under the lock, which it drops: passes a newcomer if it can. */
RAMIE_INLINE bool ramie_monitor_pass_and_unlock(ramie_monitor *monitor, const ramie_rule *rule,
                                                int64_t amount)
{
    int64_t after = ramie_monitor_admit(monitor, rule, amount);
    if (ramie_likely(after != RAMIE_BLOCKED))
        monitor->value = after;
    ramie_batching_release(&monitor->lock);
    return after != RAMIE_BLOCKED;
}

int ramie_monitor_block(void *object, const ramie_rule *rule, int64_t amount, ramie_time deadline,
                        unsigned flags);

/* Returns 0, -ETIMEDOUT or, if `flags` is RAMIE_WAIT_CANCELLABLE, -ECANCELED. */
RAMIE_INLINE int ramie_monitor_wait(void *object, const ramie_rule *rule, int64_t amount,
                                    ramie_time deadline, unsigned flags)
{
    if (flags && ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    if (ramie_likely(ramie_monitor_pass_and_unlock(ramie_monitor_lock(object), rule, amount)))
        return 0;
    return ramie_monitor_block(object, rule, amount, deadline, flags);
}
