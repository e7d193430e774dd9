/* The sleeps. All run by ramie_now(), so under a simulation they take no real time. */
#include "auto/park.h"
#include "sched/host.h"

#include <threads.h>

static long sleep_for(int64_t duration, struct timespec *left)
{
    ramie_time deadline = ramie_after(duration);
    int error = ramie_auto_in_place(ramie_sleep_until(deadline));
    if (error && left)
        *left = ramie_auto_time_left(deadline);
    return error;
}

static bool parks_for(const struct timespec *time)
{
    return ramie_auto_parks() && time && ramie_auto_duration(time) >= 0;
}

RAMIE_INTERPOSED int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
    if (!parks_for(requested_time))
        return RAMIE_NEXT(nanosleep)(requested_time, remaining);
    return (int)ramie_auto_result(sleep_for(ramie_auto_duration(requested_time), remaining));
}

RAMIE_INTERPOSED int usleep(useconds_t useconds)
{
    if (!ramie_auto_parks())
        return RAMIE_NEXT(usleep)(useconds);
    return (int)ramie_auto_result(sleep_for(useconds * RAMIE_MICROSECOND, NULL));
}

RAMIE_INTERPOSED unsigned sleep(unsigned seconds)
{
    if (!ramie_auto_parks())
        return RAMIE_NEXT(sleep)(seconds);
    struct timespec left = {};
    (void)ramie_auto_result(sleep_for(seconds * RAMIE_SECOND, &left));
    return (unsigned)left.tv_sec;
}

/* A clock that is set back makes it sleep again, unless the time that passed was virtual. */
static int sleep_until(clockid_t clock, ramie_time time)
{
    for (bool slept = false;; slept = true) {
        struct timespec now;
        clock_gettime(clock, &now);
        if (slept && (ramie_time_of(now) >= time || ramie_host_isolated()))
            return 0;
        int error = (int)sleep_for(time - ramie_time_of(now), NULL);
        if (error)
            return error;
    }
}

RAMIE_INTERPOSED int clock_nanosleep(clockid_t clock_id, int flags, const struct timespec *req,
                                     struct timespec *rem)
{
    bool by_the_wall = clock_id == CLOCK_MONOTONIC || clock_id == CLOCK_REALTIME ||
                       clock_id == CLOCK_BOOTTIME || clock_id == CLOCK_TAI;
    if (!by_the_wall || !parks_for(req))
        return RAMIE_NEXT(clock_nanosleep)(clock_id, flags, req, rem);
    int saved_errno = errno;
    int64_t time = ramie_auto_duration(req);
    long error = flags & TIMER_ABSTIME ? sleep_until(clock_id, time) : sleep_for(time, rem);
    errno = saved_errno;
    return (int)-error;
}

/* -1 would say that a signal came, and ask for another try. */
RAMIE_INTERPOSED int thrd_sleep(const struct timespec *time_point, struct timespec *remaining)
{
    if (!parks_for(time_point))
        return RAMIE_NEXT(thrd_sleep)(time_point, remaining);
    return nanosleep(time_point, remaining) ? -2 : 0;
}
