/* Waiting on a descriptor that the caller has just found not ready. */
#pragma once

#include "sched/case.h"

/* As ramie_case_fd(), but it does not poll first, and so fails with -EPERM for a file that epoll
 * refuses. `child` is the process of which `fd` is a pidfd, or 0. */
RAMIE_SHARED ramie_case ramie_case_unready_fd(int fd, int poll_events, pid_t child);
