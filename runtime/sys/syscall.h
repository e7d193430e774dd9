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

#define ramie_syscall(name, ...) ramie_syscall_result(ramie_steer_syscall(SYS_##name, __VA_ARGS__))
