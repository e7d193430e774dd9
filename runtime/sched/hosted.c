/* Fibers under a host's scheduler. Each switch is between one of them and the loop that resumed it,
 * so a fiber that is unblocked early cannot be resumed before it has left. Its `handshake` makes
 * each `unblock` follow its `block`:
 *
 *   QUIET -> BLOCKED, or WOKEN -> BLOCKED    the fiber, after the `block` hook
 *   QUIET -> WOKEN, or BLOCKED -> WOKEN      the waker
 *   either -> QUIET                          the fiber, once resumed
 *
 * Whichever of the first two comes second calls `unblock`. */
#include "sched/host.h"
#include "sched/join.h"
#include "sched/locked.h"
#include "sched/overflow.h"
#include "sched/wait.h"
#include "sys/clock.h"

enum {
    QUIET,
    BLOCKED,
    WOKEN
};

/* Calls that find no need to wait, for each turn of a fiber. */
enum {
    BUDGET = 128
};

#define RETRY_PERIOD (100 * RAMIE_MILLISECOND)

static ramie_hosting *hosting_of(ramie_waiter *waiter)
{
    return &ramie_fiber_of(waiter)->extra->hosting;
}

static void settle(ramie_host *host)
{
    /* Relaxed: the closer sets it before the wake that has led here. */
    if (ramie_unlikely(ramie_load(&host->unsettled, relaxed)))
        ramie_host_watches_settle(host);
}

/* ---- Waiting ---- */

static void wake(ramie_waiter *waiter)
{
    ramie_hosting *hosting = hosting_of(waiter);
    ramie_host *host = hosting->host;
    ramie_fiber *fiber = ramie_fiber_of(waiter) == host->own ? NULL : ramie_fiber_of(waiter);
    bool visits = ramie_this_thread()->host != host;
    if (visits)
        ramie_fetch_add(&host->visitors, 1, relaxed);
    /* Acquire and release: pairs with the waiter's own exchange, and publishes the visit. */
    if (ramie_exchange(&hosting->handshake, WOKEN, acq_rel) == BLOCKED)
        ramie_host_call(host, unblock, fiber);
    if (visits)
        ramie_fetch_sub(&host->visitors, 1, release);
}

static void leave_for_loop(ramie_host *host, ramie_fiber *self, unsigned departure)
{
    host->departure = departure;
    ramie_context_switch(ramie_this_thread(), &self->context, &host->loop,
                         ramie_context_take(&host->loop))
        ->fiber = self;
}

static void park(ramie_host *host, ramie_fiber *self)
{
    ramie_host_call(host, block, self);
    if (ramie_exchange(&self->extra->hosting.handshake, BLOCKED, acq_rel) == WOKEN)
        ramie_host_call(host, unblock, self);
    leave_for_loop(host, self, RAMIE_HOSTED_PARKED);
}

/* The loop's callbacks cannot use the thread's record, whose wait is open. */
static void run_loop_until_woken(ramie_host *host, ramie_fiber *own)
{
    _Atomic uint32_t *handshake = &own->extra->hosting.handshake;
    ramie_this_thread()->fiber = host->callbacks;
    if (ramie_exchange(handshake, BLOCKED, acq_rel) != WOKEN)
        while (ramie_load(handshake, acquire) != WOKEN)
            host->hooks.block(host->context, NULL);
    ramie_this_thread()->fiber = own;
    ramie_host_await_visitors(host);
    settle(host);
}

static void block(ramie_waiter *waiter, ramie_time deadline)
{
    ramie_hosting *hosting = hosting_of(waiter);
    ramie_host *host = hosting->host;
    ramie_fiber *self = ramie_fiber_of(waiter);
    self->wait->since = ramie_clock();
    ramie_timer timer;
    if (deadline != RAMIE_FOREVER)
        (void)ramie_timer_start(&timer, waiter, deadline);
    if (self == host->own)
        run_loop_until_woken(host, self);
    else
        park(host, self);
    ramie_store(&hosting->handshake, QUIET, relaxed);
    if (deadline != RAMIE_FOREVER)
        ramie_timer_stop(&timer);
}

static void yield(ramie_waiter *waiter)
{
    leave_for_loop(hosting_of(waiter)->host, ramie_fiber_of(waiter), RAMIE_HOSTED_YIELDED);
}

/* A thread that yields until a fiber has done something must let the loop run. */
static void yield_to_loop(ramie_waiter *)
{
    ramie_wait_cases(NULL, 0, RAMIE_NOWAIT + 1, 0);
}

static const ramie_target locked = RAMIE_LOCKED_TARGET(ramie_target_hosted);
const ramie_target ramie_target_hosted = {.wake = wake,
                                          .block = block,
                                          .yield = yield,
                                          .destroy = ramie_fiber_destroy,
                                          .locked = &locked};
/* No other thread could end a wait that blocked this one, so it switches even under a lock. */
const ramie_target ramie_target_isolated = {.wake = wake,
                                            .block = block,
                                            .yield = yield,
                                            .destroy = ramie_fiber_destroy,
                                            .locked = &ramie_target_isolated};
const ramie_target ramie_target_host = {
    .wake = wake, .block = block, .yield = yield_to_loop, .destroy = ramie_fiber_destroy};

void ramie_host_checkpoint(void)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_host *host = thread->host;
    if (thread->fiber == host->running && !thread->locks &&
        (host->hooks.isolated || !--host->budget))
        yield(&thread->fiber->waiter);
}

/* ---- Beginning and ending ---- */

bool ramie_host_adopt(ramie_host *host, ramie_fiber *fiber)
{
    if (host->starved.first || !ramie_fiber_extend(fiber))
        return false;
    fiber->extra->hosting = (ramie_hosting){.host = host, .fiber = fiber};
    fiber->waiter.target = host->hooks.isolated ? &ramie_target_isolated : &ramie_target_hosted;
    return true;
}

void ramie_host_launch(ramie_fiber *fiber)
{
    ramie_host *host = fiber->extra->hosting.host;
    fiber->extra->hosting.number = ++host->spawned;
    TAILQ_INSERT_TAIL(&host->fibers, fiber->extra, hosting.link);
    host->fiber_count++;
    ramie_host_call(host, unblock, fiber);
}

static void hosted_main(void *message)
{
    ramie_context_enter();
    ramie_thread *thread = message;
    ramie_host *host = thread->host;
    ramie_fiber *self = thread->fiber = host->running;
    self->stack->fiber = self;
    self->value = self->fn(self->value);
    ramie_fiber_wind_up(self);
    self->stack->fiber = NULL;
    host->departure = RAMIE_HOSTED_ENDED;
    ramie_context_leave(&host->loop, ramie_context_take(&host->loop), thread);
}

static void end(ramie_host *host, ramie_fiber *fiber, uintptr_t outcome)
{
    TAILQ_REMOVE(&host->fibers, fiber->extra, hosting.link);
    if (!--host->fiber_count)
        ramie_host_await_visitors(host);
    uintptr_t found = ramie_join_publish(fiber, NULL, outcome);
    if (found == RAMIE_DETACHED)
        ramie_fiber_release(fiber);
    else if (found != RAMIE_RUNNING)
        ramie_case_complete((ramie_case *)found, 0);
}

/* Nothing announces that the program has freed address space, so the alarm has it try again. */
static void set_aside(ramie_host *host, ramie_fiber *fiber)
{
    ramie_job_list_append(&host->starved, &fiber->job);
    ramie_host_set_alarm(host, ramie_after(RETRY_PERIOD));
}

bool ramie_host_relieve(ramie_host *host)
{
    ramie_job *starved = ramie_job_list_take(&host->starved);
    if (starved)
        ramie_host_call(host, unblock, ramie_fiber_of_job(starved));
    return starved;
}

/* As on a worker, one that gets no stack ends with -ENOMEM if anybody would hear of it. */
static bool equip(ramie_host *host, ramie_fiber *fiber)
{
    if (host->stacks && fiber->stack_order == host->stack_order) {
        fiber->stack = host->stacks;
        host->stacks = fiber->stack->next;
        host->stack_count--;
    } else {
        fiber->stack = ramie_stock_take(NULL, fiber->stack_order);
    }
    if (fiber->stack)
        return true;
    if (fiber->extra->ended)
        fiber->extra->ended(fiber, -ENOMEM);
    if (fiber->extra->ended || ramie_load(&fiber->end, relaxed) != RAMIE_DETACHED)
        end(host, fiber, RAMIE_FAILED);
    else
        set_aside(host, fiber);
    return false;
}

static void recycle(ramie_host *host, ramie_stack *stack)
{
    if (stack->order == host->stack_order && host->stack_count < RAMIE_STACK_STOCK) {
        stack->next = host->stacks;
        host->stacks = stack;
        host->stack_count++;
    } else {
        ramie_stock_return(NULL, stack);
    }
    ramie_host_relieve(host);
}

/* The loop's locks are not the fiber's. */
static void run(ramie_thread *thread, ramie_host *host, ramie_fiber *fiber, void *sp)
{
    ramie_fiber *resumer = thread->fiber;
    uint32_t locks = thread->locks;
    thread->locks = fiber->extra->hosting.locks;
    host->running = fiber;
    host->budget = BUDGET;
    ramie_context_switch(thread, &host->loop, &fiber->context, sp)->fiber = resumer;
    host->running = NULL;
    fiber->extra->hosting.locks = thread->locks;
    thread->locks = locks;
}

void ramie_scheduler_resume(ramie_fiber *fiber)
{
    ramie_host *host = ramie_host_of_loop(__func__);
    ramie_thread *thread = ramie_this_thread();
    settle(host);
    if (host->hooks.random)
        thread->random = host->hooks.random(host->context) * 0x9E3779B97F4A7C15U | 1;
    if (fiber == &host->courier) {
        ramie_host_run_job(host);
        return;
    }
    if (!fiber || !fiber->extra || fiber->extra->hosting.host != host)
        ramie_panic("%s: the fiber is not this thread's", __func__);
    void *sp;
    if (fiber->stack) {
        sp = ramie_context_take(&fiber->context);
    } else {
        ramie_overflow_watch();
        if (!equip(host, fiber))
            return;
        sp = ramie_context_prepare(&fiber->context, fiber->stack, hosted_main);
    }
    if (!sp)
        ramie_panic("%s: the fiber has ended", __func__);
    run(thread, host, fiber, sp);
    if (host->departure == RAMIE_HOSTED_YIELDED) {
        ramie_host_call(host, unblock, fiber);
    } else if (host->departure == RAMIE_HOSTED_ENDED) {
        recycle(host, fiber->stack);
        end(host, fiber, RAMIE_ENDED);
    }
}

static void wake_nobody(ramie_waiter *)
{
}

/* Their cases may still be filed in the user's channels and locks, so their stacks must stay. */
void ramie_host_abandon(ramie_host *host)
{
    static const ramie_target abandoned = {.wake = wake_nobody, .destroy = ramie_fiber_destroy};
    static ramie_inbox graveyard; /* which shows a leak checker that this is meant */
    for (ramie_fiber_extra *extra; (extra = TAILQ_FIRST(&host->fibers));) {
        TAILQ_REMOVE(&host->fibers, extra, hosting.link);
        extra->hosting.fiber->waiter.target = &abandoned;
        ramie_inbox_push(&graveyard, &extra->hosting.fiber->job);
    }
    host->fiber_count = host->holds = 0;
    host->courier_queued = false;
}
