/* ramie_wait_fd(). It asks poll() first, which also answers for what epoll refuses, such as files.
 */
#include "reactor/descriptor.h"

#include "reactor/watch.h"
#include "sched/wait.h"
#include "sys/syscall.h"

#include <ramie/descriptor.h>

#include <time.h>

enum {
    KNOWN = POLLIN | POLLOUT | POLLPRI | POLLRDHUP | POLLERR | POLLHUP
};

static int fd_of(const ramie_case *c)
{
    return (int)(intptr_t)c->object;
}

static int attempt(ramie_case *c)
{
    if (fd_of(c) < 0)
        return -EBADF;
    if (c->detail & ~KNOWN)
        return -EINVAL;
    struct pollfd asked = {.fd = fd_of(c), .events = (short)c->detail};
    long count;
    do
        count = ramie_syscall(ppoll, &asked, 1, &(struct timespec){}, NULL, 0);
    while (count == -EINTR);
    if (count <= 0)
        return count ? (int)count : RAMIE_PENDING;
    return asked.revents & POLLNVAL ? -EBADF : asked.revents;
}

static int arm(ramie_case *c)
{
    ramie_watch *watch;
    int refusal = ramie_watch_of(fd_of(c), &watch);
    return refusal ? refusal : ramie_watch_arm_events(watch, c);
}

static void disarm(ramie_case *c)
{
    ramie_watch_disarm(ramie_watch_find(fd_of(c)), c);
}

ramie_case ramie_case_fd(int fd, int poll_events)
{
    static const ramie_case_kind kind = {
        .name = "descriptor", .attempt = attempt, .arm = arm, .disarm = disarm};
    return (ramie_case){.kind = &kind, .object = (void *)(intptr_t)fd, .detail = poll_events};
}

static int leave_to_epoll(ramie_case *)
{
    return RAMIE_PENDING;
}

static pid_t child_of(const ramie_case *c)
{
    return (pid_t)(intptr_t)c->data;
}

ramie_case ramie_case_unready_fd(int fd, int poll_events, pid_t child)
{
    static const ramie_case_kind kind = {.name = "descriptor",
                                         .attempt = leave_to_epoll,
                                         .arm = arm,
                                         .disarm = disarm,
                                         .child = child_of};
    return (ramie_case){.kind = &kind,
                        .object = (void *)(intptr_t)fd,
                        .data = (void *)(intptr_t)child,
                        .detail = poll_events & KNOWN};
}

int ramie_wait_fd(int fd, int poll_events, ramie_time deadline)
{
    ramie_case c = ramie_case_fd(fd, poll_events);
    return ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE);
}
