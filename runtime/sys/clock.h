/* The kernel's monotonic clock. The runtime schedules by it, whatever ramie_now() says. */
#pragma once

#include "sys/base.h"

#include <ramie/time.h>

#include <time.h>

RAMIE_INLINE ramie_time ramie_time_of(struct timespec time)
{
    return time.tv_sec * RAMIE_SECOND + time.tv_nsec;
}

RAMIE_INLINE struct timespec ramie_timespec_of(ramie_time time)
{
    return (struct timespec){.tv_sec = time / RAMIE_SECOND, .tv_nsec = time % RAMIE_SECOND};
}

RAMIE_INLINE ramie_time ramie_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return ramie_time_of(now);
}
