/* A served connection, which alternates between a fiber and a wait that has none.
 *
 * Invariant: at any time exactly one fiber, idle wait or retry timer stands for it. An idle wait
 * can be woken before its fiber has finished setting it up, so the later of the two resumes it. */
#include "io/server.h"

#define RETRY_TIME (10 * RAMIE_MILLISECOND)

static ramie_served *served_of(ramie_waiter *waiter)
{
    return ramie_container_of(waiter, ramie_served, waiter);
}

static void open_wait(ramie_served *served, const ramie_target *target)
{
    served->waiter.target = target;
    ramie_waiter_open(&served->waiter, 0);
}

static void arrive(ramie_waiter *waiter)
{
    ramie_served *served = served_of(waiter);
    /* Acquire and release: the later one sees all that the earlier one did. */
    if (!ramie_exchange(&served->one_has_arrived, true, acq_rel))
        return;
    if (served->connection.server->options.idle_timeout)
        ramie_timer_stop(&served->timer);
    served->expired = !waiter->winner;
    if (served->expired)
        served->readable.kind->disarm(&served->readable);
    ramie_served_resume(served);
}

/* Returns 0 once the connection is no longer the caller's, RAMIE_PENDING if it may be readable
 * already, or an error. */
static int go_idle(ramie_served *served)
{
    static const ramie_target target = {.wake = arrive};
    ramie_watch *watch = ramie_handle_use(served->connection.io);
    if (!watch)
        return -EBADF;
    uint32_t seen = ramie_handle_edges(watch, RAMIE_READING);
    bool readable = !ramie_handle_drained(watch, seen) && ramie_handle_ready(watch, RAMIE_READING);
    ramie_handle_leave(watch);
    if (readable)
        return RAMIE_PENDING;

    ramie_store(&served->one_has_arrived, false, relaxed);
    open_wait(served, &target);
    served->readable = ramie_watch_case(watch, RAMIE_READING, seen);
    served->readable.waiter = &served->waiter;
    int refusal = served->readable.kind->arm(&served->readable);
    if (refusal) {
        ramie_waiter_claim(&served->waiter, RAMIE_RETRY);
        return refusal;
    }
    int64_t timeout = served->connection.server->options.idle_timeout;
    if (timeout)
        ramie_timer_start(&served->timer, &served->waiter, ramie_after(timeout));
    arrive(&served->waiter);
    return 0;
}

/* As go_idle(), but it keeps the fiber. Only a fiber can stay on the thread of a host's scheduler.
 */
static int stay_idle(const ramie_connection *connection)
{
    int64_t timeout = connection->server->options.idle_timeout;
    int error =
        ramie_wait_io(connection->io, POLLIN, timeout ? ramie_after(timeout) : RAMIE_FOREVER);
    return error ? error : RAMIE_PENDING;
}

/* Returns whether the connection has been cancelled. */
static bool set_fiber(ramie_served *served, ramie_fiber *fiber)
{
    ramie_spin_lock(&served->lock);
    served->fiber = fiber;
    bool cancelled = served->cancelled;
    ramie_spin_unlock(&served->lock);
    return cancelled;
}

void ramie_served_cancel(ramie_served *served)
{
    ramie_spin_lock(&served->lock);
    served->cancelled = true;
    ramie_fiber *fiber = served->fiber ? ramie_fiber_retain(served->fiber) : NULL;
    ramie_spin_unlock(&served->lock);
    if (fiber) {
        ramie_cancel(fiber);
        ramie_fiber_release(fiber);
    }
}

static void *run(void *arg)
{
    ramie_served *served = arg;
    ramie_connection *connection = &served->connection;
    const ramie_serve_options *options = &connection->server->options;
    ramie_fiber *self = ramie_self();
    /* The timer may have beaten the reactor to a request that came in time. */
    bool open = !served->expired || !ramie_wait_io(connection->io, POLLIN, RAMIE_NOWAIT);
    while (open && !set_fiber(served, self) && options->handler(connection) == RAMIE_SERVE_IDLE) {
        set_fiber(served, NULL);
        int refusal = ramie_this_thread()->host ? stay_idle(connection) : go_idle(served);
        if (!refusal)
            return NULL;
        open = refusal == RAMIE_PENDING && !ramie_wait_enter(self, RAMIE_FOREVER);
    }
    if (options->closing) {
        if (set_fiber(served, self))
            ramie_cancel(self);
        options->closing(connection);
    }
    ramie_close(connection->io);
    ramie_server_forget(served);
    return NULL;
}

static void retry(ramie_waiter *waiter)
{
    ramie_timer_stop(&served_of(waiter)->timer);
    ramie_served_resume(served_of(waiter));
}

void ramie_served_resume(ramie_served *served)
{
    static const ramie_target target = {.wake = retry};
    ramie_spawn_options options = {.stack_size = served->connection.server->options.stack_size};
    ramie_fiber *fiber;
    if (ramie_likely(!ramie_fiber_create(&fiber, run, served, &options))) {
        ramie_fiber_launch_woken(fiber);
        return;
    }
    /* Out of memory or stacks. Nothing announces their return, and the peer can wait. */
    open_wait(served, &target);
    ramie_timer_start(&served->timer, &served->waiter, ramie_after(RETRY_TIME));
}
