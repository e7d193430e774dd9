#include "sched/join.h"

#include "sched/wait.h"
#include "sys/spinlock.h"

RAMIE_INLINE bool is_over(uintptr_t end)
{
    return end == RAMIE_ENDED || end == RAMIE_FAILED;
}

RAMIE_INLINE int give_up_handle(ramie_fiber *fiber, uintptr_t end, void **result)
{
    if (result && end == RAMIE_ENDED)
        *result = fiber->value;
    ramie_store(&fiber->end, RAMIE_DETACHED, relaxed);
    ramie_fiber_unreference(fiber);
    return end == RAMIE_ENDED ? 0 : -ENOMEM;
}

/* Every acquiring load of `end` here pairs with ramie_join_publish(). */
static int attempt(ramie_case *c)
{
    ramie_fiber *fiber = c->object;
    if (!fiber)
        return -EINVAL;
    if (fiber == ramie_this_thread()->fiber)
        return -EDEADLK;
    uintptr_t end = ramie_load(&fiber->end, acquire);
    if (is_over(end))
        return give_up_handle(fiber, end, c->data);
    return end == RAMIE_RUNNING ? RAMIE_PENDING : -EINVAL;
}

static int arm(ramie_case *c)
{
    ramie_fiber *fiber = c->object;
    uintptr_t end = RAMIE_RUNNING;
    if (ramie_cas(&fiber->end, &end, (uintptr_t)c, release))
        return 0;
    return is_over(end) ? RAMIE_PENDING : -EINVAL;
}

static void disarm(ramie_case *c)
{
    ramie_fiber *fiber = c->object;
    uintptr_t end = (uintptr_t)c;
    if (ramie_cas(&fiber->end, &end, RAMIE_RUNNING, relaxed))
        return;
    /* The fiber is ending, and may still be looking at the case. */
    for (unsigned turns = 0; ramie_load(&fiber->end, acquire) == RAMIE_ENDING;)
        ramie_backoff(&turns);
}

static const ramie_case_kind kind = {
    .name = "join", .attempt = attempt, .arm = arm, .disarm = disarm, .collect = attempt};

ramie_case ramie_case_join(ramie_fiber *fiber, void **result)
{
    return (ramie_case){.kind = &kind, .object = fiber, .data = result};
}

__attribute__((noinline)) static int join_slowly(ramie_fiber *fiber, void **result,
                                                 ramie_time deadline, unsigned flags)
{
    ramie_case c = ramie_case_join(fiber, result);
    return ramie_wait_case(&c, deadline, flags);
}

/* The usual wait: for a running fiber other than the caller. */
__attribute__((noinline)) static int join_running(ramie_fiber *fiber, void **result,
                                                  ramie_time deadline, ramie_fiber *self)
{
    ramie_case c;
    c.kind = &kind;
    c.object = fiber;
    ramie_wait_open(self, &c, RAMIE_WAIT_CANCELLABLE);
    if (ramie_unlikely(arm(&c)) && ramie_waiter_claim(&self->waiter, RAMIE_RETRY))
        return join_slowly(fiber, result, deadline, RAMIE_WAIT_CANCELLABLE);
    int error = ramie_wait_park_after(self, &c, deadline, true);
    return error ? error : give_up_handle(fiber, ramie_load(&fiber->end, acquire), result);
}

int ramie_join(ramie_fiber *fiber, void **result, ramie_time deadline)
{
    ramie_thread *thread = ramie_this_thread();
    if (ramie_likely(fiber && thread->worker && !ramie_worker_nudged(thread->worker) &&
                     !ramie_load(&thread->fiber->cancelled, relaxed))) {
        uintptr_t end = ramie_load(&fiber->end, acquire);
        if (end == RAMIE_ENDED)
            return give_up_handle(fiber, end, result);
        if (end == RAMIE_RUNNING && fiber != thread->fiber && deadline > RAMIE_NOWAIT)
            return join_running(fiber, result, deadline, thread->fiber);
    }
    return join_slowly(fiber, result, deadline, RAMIE_WAIT_CANCELLABLE);
}

int ramie_cancel_and_join(ramie_fiber *fiber, void **result)
{
    if (fiber && fiber != ramie_this_thread()->fiber)
        ramie_cancel(fiber);
    return join_slowly(fiber, result, RAMIE_FOREVER, 0);
}

int ramie_detach(ramie_fiber *fiber)
{
    if (!fiber)
        return -EINVAL;
    uintptr_t end = RAMIE_RUNNING;
    if (ramie_cas(&fiber->end, &end, RAMIE_DETACHED, acq_rel))
        return 0;
    return is_over(end) ? give_up_handle(fiber, end, NULL) : -EINVAL;
}
