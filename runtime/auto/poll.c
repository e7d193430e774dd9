/* poll(), select() and epoll_wait(). Each result is the kernel's, from the same call with no
 * timeout; the parking in between only decides when to ask again. A signal mask applies to those
 * tries. */
#include "auto/park.h"
#include "reactor/descriptor.h"
#include "sys/memory.h"

#include <fcntl.h>
#include <signal.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

enum {
    KERNEL_SIGSET_SIZE = _NSIG / 8,
    FEW = 4,
};

/* One call that asks about several descriptors. */
typedef struct inquiry {
    long (*ask)(struct inquiry *);
    const sigset_t *mask;
    ramie_time deadline;
    ramie_case *cases;
    uint32_t count;
    int closed; /* the index of a case whose descriptor was closed under it, or -1 */
} inquiry;

/* The kernel stops a call with a signal that it has only just unblocked. Any other is let pass. */
static long ask(inquiry *asking)
{
    long ready;
    do
        ready = asking->ask(asking);
    while (ready == -EINTR && !asking->mask);
    return ready;
}

static long ask_until_ready(inquiry *asking)
{
    for (;;) {
        int index = ramie_auto_await_any(asking->cases, asking->count, asking->deadline);
        if (index == -ECANCELED)
            return index;
        int events = index < 0 ? 0 : asking->cases[index].result;
        if (events == -EBADF)
            asking->closed = index;
        if (events < 0 && events != -EPERM)
            return events == -EBADF ? events : -ENOMEM;
        long ready = ask(asking);
        if (ready || index == -ETIMEDOUT)
            return ready;
        /* Neither a file nor a hang-up that the call passes over will change. */
        if (events == -EPERM || events & (POLLHUP | POLLERR))
            asking->cases[index].kind = NULL;
    }
}

/* `describe` makes the `count` cases, once they are needed. */
static long inquire(inquiry *asking, size_t count, void (*describe)(inquiry *))
{
    asking->closed = -1;
    long ready = ask(asking);
    if (ready) {
        ramie_auto_give_way();
        return ready;
    }
    ramie_case few[FEW + 1];
    size_t size = (count + 1) * sizeof *few;
    if (!(asking->cases = count <= FEW ? few : ramie_alloc(size)))
        return -ENOMEM;
    asking->count = (uint32_t)count;
    describe(asking);
    ready = ask_until_ready(asking);
    if (count > FEW)
        ramie_free(asking->cases, size);
    asking->cases = NULL;
    return ready;
}

/* These two give RAMIE_NOWAIT for a call that is to pass through. */
static ramie_time deadline_in(int milliseconds)
{
    if (!milliseconds || !ramie_auto_parks())
        return RAMIE_NOWAIT;
    return milliseconds < 0 ? RAMIE_FOREVER : ramie_after(milliseconds * RAMIE_MILLISECOND);
}

static ramie_time deadline_after(const struct timespec *timeout)
{
    int64_t duration = !ramie_auto_parks() ? 0
                       : timeout           ? ramie_auto_duration(timeout)
                                           : RAMIE_FOREVER;
    return duration > 0 ? ramie_after(duration) : RAMIE_NOWAIT;
}

/* ---- poll ---- */

typedef struct polling {
    inquiry inquiry;
    struct pollfd *entries;
    nfds_t count;
} polling;

static long ask_poll(inquiry *asking)
{
    polling *call = (polling *)asking;
    return ramie_syscall(ppoll, call->entries, call->count, &(struct timespec){}, asking->mask,
                         KERNEL_SIGSET_SIZE);
}

static void describe_poll(inquiry *asking)
{
    for (uint32_t i = 0; i < asking->count; i++) {
        struct pollfd entry = ((polling *)asking)->entries[i];
        int events = entry.events | (entry.events & POLLRDNORM ? POLLIN : 0) |
                     (entry.events & POLLWRNORM ? POLLOUT : 0);
        asking->cases[i] =
            entry.fd < 0 ? (ramie_case){} : ramie_case_unready_fd(entry.fd, events, 0);
    }
}

static long poll_parked(struct pollfd *entries, nfds_t count, ramie_time deadline,
                        const sigset_t *mask)
{
    polling call = {{.ask = ask_poll, .mask = mask, .deadline = deadline}, entries, count};
    long ready = inquire(&call.inquiry, count, describe_poll);
    if (call.inquiry.closed < 0)
        return ready;
    entries[call.inquiry.closed].revents = POLLNVAL;
    return 1;
}

RAMIE_INTERPOSED int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    ramie_time deadline = deadline_in(timeout);
    if (!deadline)
        return RAMIE_NEXT(poll)(fds, nfds, timeout);
    return (int)ramie_auto_result(poll_parked(fds, nfds, deadline, NULL));
}

RAMIE_INTERPOSED int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                           const sigset_t *ss)
{
    ramie_time deadline = deadline_after(timeout);
    if (!deadline)
        return RAMIE_NEXT(ppoll)(fds, nfds, timeout, ss);
    return (int)ramie_auto_result(poll_parked(fds, nfds, deadline, ss));
}

/* ---- select ---- */

enum {
    SETS = 3,
    WORD_BITS = 8 * sizeof(unsigned long)
};

/* A caller may allocate sets that are longer or shorter than an fd_set. */
typedef struct selecting {
    inquiry inquiry;
    int limit;
    size_t words;
    fd_set *sets[SETS];
    unsigned long *wanted; /* a copy of each set, since a try clears it */
} selecting;

static void restore_sets(selecting *call)
{
    for (size_t i = 0; i < SETS; i++)
        if (call->sets[i])
            memcpy(call->sets[i], call->wanted + i * call->words, call->words * sizeof(long));
}

static long ask_select(inquiry *asking)
{
    selecting *call = (selecting *)asking;
    restore_sets(call);
    struct {
        const sigset_t *mask;
        size_t size;
    } signals = {asking->mask, KERNEL_SIGSET_SIZE};
    return ramie_syscall(pselect6, call->limit, call->sets[0], call->sets[1], call->sets[2],
                         &(struct timespec){}, &signals);
}

static int events_wanted(const selecting *call, int fd)
{
    static const int of_set[SETS] = {POLLIN, POLLOUT, POLLPRI};
    int events = 0;
    for (size_t i = 0; i < SETS; i++)
        if (call->wanted[i * call->words + (size_t)fd / WORD_BITS] >> fd % WORD_BITS & 1)
            events |= of_set[i];
    return events;
}

static void describe_select(inquiry *asking)
{
    const selecting *call = (selecting *)asking;
    ramie_case *next = asking->cases;
    for (int fd = 0; fd < call->limit; fd++)
        if (events_wanted(call, fd))
            *next++ = ramie_case_unready_fd(fd, events_wanted(call, fd), 0);
}

/* The kernel reads no further than its table of descriptors, so some programs pass any large limit
 * with sets of the usual size. */
static int limit_in_use(int limit)
{
    char status[1024] = "";
    long fd =
        limit > FD_SETSIZE ? ramie_syscall(openat, AT_FDCWD, "/proc/self/status", O_CLOEXEC) : -1;
    if (fd < 0)
        return limit;
    (void)ramie_syscall(read, fd, status, sizeof status - 1);
    (void)ramie_syscall(close, fd);
    const char *field = strstr(status, "\nFDSize:");
    long table = field ? strtol(field + strlen("\nFDSize:"), NULL, 10) : limit;
    return table < limit ? (int)table : limit;
}

static long select_parked(int limit, fd_set *const sets[SETS], ramie_time deadline,
                          const sigset_t *mask)
{
    selecting call = {{.ask = ask_select, .mask = mask, .deadline = deadline},
                      .limit = limit_in_use(limit)};
    call.words = ((size_t)call.limit + WORD_BITS - 1) / WORD_BITS;
    size_t size = (SETS * call.words + 1) * sizeof *call.wanted, count = 0;
    if (!(call.wanted = ramie_alloc_zeroed(size)))
        return -ENOMEM;
    for (size_t i = 0; i < SETS; i++)
        if ((call.sets[i] = sets[i]))
            memcpy(call.wanted + i * call.words, sets[i], call.words * sizeof *call.wanted);
    for (int fd = 0; fd < call.limit; fd++)
        count += events_wanted(&call, fd) != 0;
    long ready = inquire(&call.inquiry, count, describe_select);
    if (ready < 0)
        restore_sets(&call);
    ramie_free(call.wanted, size);
    return ready;
}

/* Linux's select() takes any number of microseconds, and leaves the time that was not used. */
RAMIE_INTERPOSED int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
                            struct timeval *timeout)
{
    enum {
        MILLION = 1000000
    };
    struct timespec asked = {};
    if (timeout && timeout->tv_sec >= 0 && timeout->tv_usec >= 0) {
        asked.tv_nsec = timeout->tv_usec % MILLION * RAMIE_MICROSECOND;
        if (ckd_add(&asked.tv_sec, timeout->tv_sec, timeout->tv_usec / MILLION))
            asked.tv_sec = INT64_MAX;
    }
    ramie_time deadline = deadline_after(timeout ? &asked : NULL);
    if (!deadline || nfds < 0)
        return RAMIE_NEXT(select)(nfds, readfds, writefds, exceptfds, timeout);
    int ready = (int)ramie_auto_result(
        select_parked(nfds, (fd_set *[]){readfds, writefds, exceptfds}, deadline, NULL));
    if (timeout && deadline != RAMIE_FOREVER) {
        struct timespec left = ramie_auto_time_left(deadline);
        TIMESPEC_TO_TIMEVAL(timeout, &left);
    }
    return ready;
}

RAMIE_INTERPOSED int pselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
                             const struct timespec *timeout, const sigset_t *sigmask)
{
    ramie_time deadline = deadline_after(timeout);
    if (!deadline || nfds < 0)
        return RAMIE_NEXT(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask);
    return (int)ramie_auto_result(
        select_parked(nfds, (fd_set *[]){readfds, writefds, exceptfds}, deadline, sigmask));
}

/* ---- epoll ---- */

typedef struct harvesting {
    inquiry inquiry;
    int set;
    struct epoll_event *events;
    int most;
} harvesting;

static long ask_epoll(inquiry *asking)
{
    harvesting *call = (harvesting *)asking;
    return ramie_syscall(epoll_pwait, call->set, call->events, call->most, 0, asking->mask,
                         KERNEL_SIGSET_SIZE);
}

static void describe_epoll(inquiry *asking)
{
    asking->cases[0] = ramie_case_unready_fd(((harvesting *)asking)->set, POLLIN, 0);
}

static int epoll_parked(int set, struct epoll_event *events, int most, ramie_time deadline,
                        const sigset_t *mask)
{
    harvesting call = {{.ask = ask_epoll, .mask = mask, .deadline = deadline}, set, events, most};
    return (int)ramie_auto_result(inquire(&call.inquiry, 1, describe_epoll));
}

RAMIE_INTERPOSED int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    ramie_time deadline = deadline_in(timeout);
    return deadline ? epoll_parked(epfd, events, maxevents, deadline, NULL)
                    : RAMIE_NEXT(epoll_wait)(epfd, events, maxevents, timeout);
}

RAMIE_INTERPOSED int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
                                 const sigset_t *ss)
{
    ramie_time deadline = deadline_in(timeout);
    return deadline ? epoll_parked(epfd, events, maxevents, deadline, ss)
                    : RAMIE_NEXT(epoll_pwait)(epfd, events, maxevents, timeout, ss);
}

RAMIE_INTERPOSED int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
                                  const struct timespec *timeout, const sigset_t *ss)
{
    ramie_time deadline = deadline_after(timeout);
    return deadline ? epoll_parked(epfd, events, maxevents, deadline, ss)
                    : RAMIE_NEXT(epoll_pwait2)(epfd, events, maxevents, timeout, ss);
}
