/* System calls, as in ramie_syscall(read, fd, buffer, size): the result, or a negative errno value.
 *
 * They bypass libc's wrappers, so they are never interposed and never points of pthread
 * cancellation. Use the calls that every architecture has (ppoll, epoll_pwait, openat). */
#pragma once

#include "sys/base.h"
#include "sys/steer.h"

#include <sys/syscall.h>
#include <unistd.h>

RAMIE_INLINE long ramie_syscall_result(long result)
{
    return ramie_unlikely(result == -1) ? -errno : result;
}

/* The kernel reads whole words, and a variadic call leaves the upper half of an int undefined. */
#define RAMIE_SIX_WORDS(a, b, c, d, e, f, ...)                                                     \
    (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)
#define ramie_syscall(name, ...)                                                                   \
    ramie_syscall_result(                                                                          \
        ramie_steer_syscall(SYS_##name, RAMIE_SIX_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)))
