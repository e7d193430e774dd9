#include "sys/kernel_thread.h"

#include "sys/syscall.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

/* struct sched_attr of sched_setattr(2), whose header clashes with libc's. */
typedef struct scheduling {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
} scheduling;

enum {
    SHORT_SLICE_NS = 100000
};

void ramie_thread_ask_short_slice(void)
{
    scheduling wanted = {};
    if (ramie_syscall(sched_getattr, 0, &wanted, sizeof wanted, 0) || wanted.policy != SCHED_OTHER)
        return;
    wanted.runtime = SHORT_SLICE_NS;
    (void)ramie_syscall(sched_setattr, 0, &wanted, 0);
}

bool ramie_thread_runnable(pid_t id)
{
    char path[64], status[64] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    long fd = ramie_syscall(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    (void)ramie_syscall(read, fd, status, sizeof status - 1);
    (void)ramie_syscall(close, fd);
    /* "id (name) state ...", where the name may hold a parenthesis. */
    const char *after_name = strrchr(status, ')');
    return after_name && !strncmp(after_name, ") R", 3);
}
