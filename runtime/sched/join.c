#include "sched/join.h"

#include "sched/wait.h"
#include "sys/spinlock.h"

RAMIE_INLINE bool is_over(uintptr_t end)
{
    return end == RAMIE_ENDED || end == RAMIE_FAILED;
}

RAMIE_INLINE int give_up_handle(ramie_worker *worker, ramie_fiber *fiber, uintptr_t end,
                                void **result)
{
    if (ramie_likely(result) && end == RAMIE_ENDED)
        *result = fiber->value;
    ramie_store(&fiber->end, RAMIE_DETACHED, relaxed);
    ramie_fiber_unreference(worker, fiber);
    return end == RAMIE_ENDED ? 0 : -ENOMEM;
}

static __attribute__((noinline)) void take_from_birthplace(ramie_fiber *fiber, uint8_t birthplace)
{
    ramie_store(&fiber->birthplace, 0, seq_cst);
    if (birthplace > ramie_crew_count())
        return; /* the child of a fork has records, but not their workers */
    ramie_gate *gate = &ramie_crew.all[birthplace - 1]->queues.gate;
    ramie_gate_open(gate);
    for (unsigned turns = 0; !ramie_gate_at_rest(gate); ramie_gate_open(gate))
        ramie_backoff(&turns);
}

/* The holder's compare-and-swap of `end`. */
RAMIE_INLINE bool move(ramie_fiber *fiber, uintptr_t *from, uintptr_t to)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    uint8_t birthplace = ramie_load(&fiber->birthplace, relaxed);
    if (ramie_unlikely(!worker || birthplace != worker->birthplace) && birthplace)
        take_from_birthplace(fiber, birthplace);
    /* Release: publishes a case, or the holder's last use. Acquire: takes the result. */
    return ramie_cas(&fiber->end, from, to, acq_rel);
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
        return give_up_handle(ramie_this_thread()->worker, fiber, end, c->data);
    return end == RAMIE_RUNNING ? RAMIE_PENDING : -EINVAL;
}

static inline int arm(ramie_case *c)
{
    ramie_fiber *fiber = c->object;
    uintptr_t end = RAMIE_RUNNING;
    if (move(fiber, &end, (uintptr_t)c))
        return 0;
    return is_over(end) ? RAMIE_PENDING : -EINVAL;
}

static void disarm(ramie_case *c)
{
    ramie_fiber *fiber = c->object;
    uintptr_t end = (uintptr_t)c;
    if (move(fiber, &end, RAMIE_RUNNING))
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

/* The usual wait: for a running fiber other than the caller. One that is `reclaimed` from the queue
 * is switched to at once, or else put back. */
RAMIE_INLINE int await_end(ramie_fiber *fiber, void **result, ramie_time deadline,
                           ramie_thread *thread, bool reclaimed)
{
    ramie_fiber *self = thread->fiber;
    ramie_case c;
    c.kind = &kind;
    c.object = fiber;
    ramie_wait wait;
    wait.cases = &c;
    wait.count = 1;
    ramie_wait_open(self, &c, RAMIE_WAIT_CANCELLABLE);
    uintptr_t running = RAMIE_RUNNING;
    /* A fiber that is in no queue cannot end, wherever it was born. */
    bool armed = reclaimed ? ramie_cas(&fiber->end, &running, (uintptr_t)&c, acq_rel) : !arm(&c);
    if (reclaimed && ramie_likely(armed) && ramie_likely(ramie_wait_commit(self, &wait, true))) {
        ramie_switch_to(thread, self, &fiber->job);
        self->wait = NULL;
    } else {
        if (reclaimed)
            ramie_job_start(thread->worker, &fiber->job);
        if (ramie_unlikely(!armed) && ramie_waiter_claim(&self->waiter, RAMIE_RETRY))
            return join_slowly(fiber, result, deadline, RAMIE_WAIT_CANCELLABLE);
        if (!reclaimed || !armed)
            ramie_wait_block(self, &wait, deadline, true);
    }
    if (ramie_unlikely(!self->waiter.winner))
        return ramie_wait_lost(&c);
    uintptr_t end = ramie_load(&fiber->end, acquire);
    return give_up_handle(ramie_this_thread()->worker, fiber, end, result);
}

__attribute__((noinline)) static int join_running(ramie_fiber *fiber, void **result,
                                                  ramie_time deadline, ramie_thread *thread)
{
    return await_end(fiber, result, deadline, thread, false);
}

/* The wait of a recursion: for the fiber that is next to start here. */
__attribute__((noinline)) static int join_newest(ramie_fiber *fiber, void **result,
                                                 ramie_thread *thread)
{
    ramie_worker *worker = thread->worker;
    if (ramie_unlikely(thread->fiber->waiter.target != &ramie_target_fiber ||
                       ramie_queues_hold_woken(&worker->queues) || !ramie_may_pick(worker) ||
                       !ramie_job_reclaim(worker, &fiber->job)))
        return join_running(fiber, result, RAMIE_FOREVER, thread);
    worker->turns.fresh_served = true;
    return await_end(fiber, result, RAMIE_FOREVER, thread, true);
}

int ramie_join(ramie_fiber *fiber, void **result, ramie_time deadline)
{
    ramie_thread *thread = ramie_this_thread();
    if (ramie_likely(fiber && thread->worker && !ramie_worker_nudged(thread->worker) &&
                     !ramie_load(&thread->fiber->cancelled, relaxed))) {
        uintptr_t end = ramie_load(&fiber->end, acquire);
        if (ramie_likely(end == RAMIE_ENDED))
            return give_up_handle(thread->worker, fiber, end, result);
        if (end == RAMIE_RUNNING && deadline == RAMIE_FOREVER &&
            ramie_ring_ends_with(&thread->worker->queues.fresh, &fiber->job))
            return join_newest(fiber, result, thread);
        if (end == RAMIE_RUNNING && fiber != thread->fiber && deadline > RAMIE_NOWAIT)
            return join_running(fiber, result, deadline, thread);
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
    uintptr_t end = ramie_load(&fiber->end, acquire);
    if (end == RAMIE_RUNNING && move(fiber, &end, RAMIE_DETACHED))
        return 0;
    return is_over(end) ? give_up_handle(ramie_this_thread()->worker, fiber, end, NULL) : -EINVAL;
}
