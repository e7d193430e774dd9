/* A fiber while it runs: its first frame, its yields and waits, and its end. */
#include "sched/join.h"
#include "sched/locked.h"
#include "sched/runtime.h"
#include "sched/wait.h"

#include <stdlib.h>

void ramie_fiber_wind_up(ramie_fiber *self)
{
    if (self->extra && self->extra->drop_locals)
        self->extra->drop_locals(self);
    /* A pthread lock that it never gave back must not count against the next fiber. */
    while (ramie_this_thread()->locks)
        ramie_locked_leave(ramie_this_thread());
    /* In the child of a fork it is the last thread, whose return ends a process. */
    if (self->waiter.target == &ramie_target_thread)
        exit(0);
    if (self->extra && self->extra->ended)
        self->extra->ended(self, 0);
    if (self->waiter.target == &ramie_target_bound)
        ramie_fiber_unbind(self);
}

RAMIE_INLINE ramie_job *pick_and_leave(ramie_worker *worker)
{
    ramie_job *job = ramie_likely(ramie_may_pick(worker))
                         ? ramie_queues_pop(&worker->queues, &worker->turns)
                         : NULL;
    ramie_gate_leave(&worker->queues.gate);
    return job;
}

/* Ends the fiber, whose record may be gone at once, and returns the job to run next. */
RAMIE_INLINE ramie_job *finish(ramie_worker *worker, ramie_fiber *self)
{
    ramie_queues *queues = &worker->queues;
    ramie_gate_enter(&queues->gate);
    ramie_tally_add(worker, RAMIE_FINISHED, 1);
    uintptr_t end = ramie_join_publish(self, worker, RAMIE_ENDED);
    if (ramie_likely(end == RAMIE_RUNNING))
        return pick_and_leave(worker);
    if (end == RAMIE_DETACHED) {
        ramie_job *job = pick_and_leave(worker);
        ramie_fiber_unreference(worker, self);
        return job;
    }
    ramie_gate_leave(&queues->gate);
    ramie_case *joiner = (ramie_case *)end;
    ramie_waiter *waiter = joiner->waiter;
    if (ramie_likely(waiter->target == &ramie_target_fiber && ramie_may_pick(worker))) {
        joiner->result = 0;
        waiter->winner = joiner;
        return &ramie_fiber_of(waiter)->job;
    }
    ramie_case_complete(joiner, 0);
    return ramie_pick(worker);
}

/* Runs one new fiber after another on the same stack, for as long as that is what comes next. */
void ramie_fiber_main(void *message)
{
    ramie_context_enter();
    ramie_thread *thread = message;
    ramie_worker *worker = thread->worker;
    ramie_fiber *self = worker->starting;
    ramie_stack *stack = self->stack;
    ramie_job *job;
    for (;;) {
        thread->fiber = stack->fiber = self;
        self->value = self->fn(self->value);
        if (ramie_unlikely(self->extra || self->waiter.target != &ramie_target_fiber))
            ramie_fiber_wind_up(self);
        thread = ramie_this_thread();
        /* A test, not a plain load: what follows then need not wait for the worker's address. */
        if (ramie_unlikely(thread->worker != worker))
            worker = ramie_this_thread()->worker;
        ramie_assume(worker);
        thread->fiber = &worker->root;
        job = finish(worker, self);
        if (ramie_unlikely(!job || job->run))
            break;
        self = ramie_fiber_of_job(job);
        if (self->stack || self->needs != stack->order)
            break;
        self->stack = stack;
    }

    stack->fiber = NULL;
    /* Only this thread takes from its stock, and not before it has left the stack. */
    void *sp;
    ramie_fiber *next;
    if (ramie_likely(worker->stack_count < RAMIE_STACK_STOCK &&
                     stack->order == worker->stack_order)) {
        next = ramie_dispatch(worker, job, &sp);
        ramie_stock_push(worker, stack);
    } else {
        next = ramie_dispatch(worker, NULL, &sp);
        worker->handed = job;
        worker->spent = stack;
    }
    ramie_context_leave(&next->context, sp, thread);
}

static void wake_fiber(ramie_waiter *waiter)
{
    ramie_job_wake(&ramie_fiber_of(waiter)->job);
}

static void wake_bound(ramie_waiter *waiter)
{
    ramie_fiber *fiber = ramie_fiber_of(waiter);
    ramie_worker *home = ramie_crew.all[fiber->home];
    if (ramie_observing())
        ramie_observe_queueing(&fiber->job, "wake");
    ramie_worker *own = ramie_this_thread()->worker;
    if (own && own != home && ramie_load(&home->rest, relaxed) == RAMIE_AWAKE)
        own->thievery.fed_busy = true;
    ramie_inbox_push(&home->mailbox, &fiber->job);
    ramie_worker_alert(home);
}

static void block(ramie_waiter *waiter, ramie_time deadline)
{
    ramie_timer timer;
    if (deadline != RAMIE_FOREVER)
        (void)ramie_timer_start(&timer, waiter, deadline);
    ramie_suspend(ramie_this_thread(), ramie_fiber_of(waiter));
    if (deadline != RAMIE_FOREVER)
        ramie_timer_stop(&timer);
}

static void yield_through_root(ramie_waiter *waiter)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_fiber *self = ramie_fiber_of(waiter);
    thread->worker->yielded = &self->job;
    ramie_switch_to(thread, self, NULL);
}

static const ramie_target locked_fiber = RAMIE_LOCKED_TARGET(ramie_target_fiber);
static const ramie_target locked_bound = RAMIE_LOCKED_TARGET(ramie_target_bound);
const ramie_target ramie_target_fiber = {.wake = wake_fiber,
                                         .block = block,
                                         .yield = yield_through_root,
                                         .destroy = ramie_fiber_destroy,
                                         .locked = &locked_fiber};
const ramie_target ramie_target_bound = {.wake = wake_bound,
                                         .block = block,
                                         .yield = yield_through_root,
                                         .destroy = ramie_fiber_destroy,
                                         .locked = &locked_bound};

__attribute__((noinline)) static void yield_slowly(void)
{
    ramie_waiter *waiter = &ramie_self()->waiter;
    if (waiter->target->yield)
        waiter->target->yield(waiter);
}

__attribute__((noinline)) static void yield_to_any(ramie_thread *thread, ramie_fiber *self)
{
    ramie_queues *queues = &thread->worker->queues;
    ramie_gate_enter(&queues->gate);
    bool fits = ramie_ring_reserve(&queues->ready, 1);
    ramie_job *job = fits ? ramie_queues_pop(queues, &thread->worker->turns) : NULL;
    if (job)
        ramie_ring_push_newest(&queues->ready, &self->job);
    ramie_gate_leave(&queues->gate);
    if (job)
        ramie_switch_to(thread, self, job);
    else if (!fits)
        yield_slowly();
}

void ramie_yield(void)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_fiber *self = thread->fiber;
    ramie_worker *worker = thread->worker;
    if (ramie_unlikely(!worker || self->waiter.target != &ramie_target_fiber ||
                       !ramie_may_pick(worker))) {
        yield_slowly();
        return;
    }
    ramie_queues *queues = &worker->queues;
    ramie_job *job;
    if (ramie_unlikely(!ramie_gate_enter_biased(&queues->gate) ||
                       ramie_load(&queues->next, relaxed) || ramie_queues_hold_fresh(queues) ||
                       !(job = ramie_ring_rotate(&queues->ready, &self->job)))) {
        yield_to_any(thread, self);
        return;
    }
    ramie_gate_leave(&queues->gate);
    ramie_switch_to(thread, self, job);
}

bool ramie_fiber_bind(ramie_fiber *self)
{
    if (self->waiter.target != &ramie_target_fiber)
        return false;
    ramie_worker *worker = ramie_this_thread()->worker;
    self->home = worker->index;
    self->waiter.target = &ramie_target_bound;
    ramie_bump(&worker->bound_count, 1, relaxed);
    return true;
}

void ramie_fiber_unbind(ramie_fiber *self)
{
    if (self->waiter.target != &ramie_target_bound)
        return; /* it has forked since */
    self->waiter.target = &ramie_target_fiber;
    ramie_bump(&ramie_this_thread()->worker->bound_count, -1U, relaxed);
}

bool ramie_in_fiber(void)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    return self && self->fn && self->waiter.target != &ramie_target_thread;
}

ramie_fiber *ramie_current(void)
{
    ramie_fiber *self = ramie_self();
    return ramie_load(&self->waiter.references, relaxed) ? self : NULL;
}

int ramie_worker_index(void)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    return worker ? worker->index : -1;
}
