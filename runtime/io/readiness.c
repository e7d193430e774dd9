/* Waiting until a handle is ready, without reading or writing. */
#include "io/readiness.h"

static ramie_io io_of(const ramie_case *c)
{
    return (ramie_io){(uintptr_t)c->object};
}

int ramie_handle_arm(ramie_case *c)
{
    ramie_watch *watch = ramie_handle_use(io_of(c));
    if (!watch)
        return -EBADF;
    uint32_t seen = ramie_handle_edges(watch, RAMIE_READING);
    int refusal = c->detail == POLLIN && ramie_handle_drained(watch, seen)
                      ? ramie_watch_arm_drained(watch, c, seen)
                      : ramie_watch_arm_events(watch, c);
    /* A close may have swept the waiters just before this one came. If so, the watch's lock has
     * ordered its change of the word before this load. */
    if (!(ramie_load(&ramie_handle_of(watch)->word, relaxed) & RAMIE_HANDLE_OPEN))
        ramie_watch_disown(watch);
    ramie_handle_leave(watch);
    return refusal;
}

bool ramie_handle_seems_idle(const ramie_case *c)
{
    ramie_watch *watch = ramie_handle_watch(io_of(c));
    return watch && c->detail == POLLIN &&
           ramie_handle_drained(watch, ramie_handle_edges(watch, RAMIE_READING));
}

void ramie_handle_disarm(ramie_case *c)
{
    ramie_watch_disarm(ramie_handle_watch(io_of(c)), c);
}

static ramie_direction direction_of(int poll_event)
{
    return poll_event == POLLIN ? RAMIE_READING : RAMIE_WRITING;
}

static long try_poll(const ramie_try *try, void *poll_event)
{
    int event = *(const int *)poll_event;
    if (event != POLLIN && event != POLLOUT)
        return -EINVAL;
    if (event == POLLIN && !try->last && ramie_handle_drained(try->watch, try->seen))
        return -EAGAIN;
    if (ramie_handle_ready(try->watch, direction_of(event)))
        return 0;
    if (event == POLLIN)
        ramie_store(&ramie_handle_of(try->watch)->drained_at, try->seen, relaxed);
    return -EAGAIN;
}

int ramie_wait_io(ramie_io io, int poll_event, ramie_time deadline)
{
    return (int)ramie_handle_call(io, direction_of(poll_event), try_poll, &poll_event, deadline);
}

static int attempt(ramie_case *c)
{
    int result = ramie_wait_io(io_of(c), c->detail, RAMIE_NOWAIT);
    return result == -ETIMEDOUT ? RAMIE_PENDING : result;
}

ramie_case ramie_case_io(ramie_io io, int poll_event)
{
    static const ramie_case_kind kind = {RAMIE_HANDLE_CASE_KIND("io", attempt)};
    return ramie_handle_case(&kind, io, poll_event, NULL);
}
