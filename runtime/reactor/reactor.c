/* One idle worker blocks in the set and runs what it finds itself, since a hop through another
 * thread costs more than most requests. Busy workers look between fibers, and the reactor thread
 * (watchdog.c) whenever they do not.
 *
 * Beside the users' descriptors the set holds a timerfd, because epoll_wait() rounds up to whole
 * milliseconds, and an eventfd. The eventfd is level-triggered and only the blocker reads it, so a
 * passing poll cannot swallow an interrupt. */
#include "reactor/reactor.h"

#include "reactor/watch.h"
#include "reactor/watchdog.h"
#include "sched/poller.h"
#include "sched/worker.h"
#include "sys/clock.h"
#include "sys/syscall.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

enum {
    BATCH = 256
};

/* No watch's key has this descriptor number in its low half. */
#define ALARM_KEY UINT64_MAX
#define INTERRUPT_KEY (UINT64_MAX - 1)

typedef struct ramie_reactor {
    /* Those who may come while the runtime stops count themselves in `visitors`, then read these;
     * closing clears these, then waits for the count. */
    _Atomic int set, timer, interrupt;
    alignas(RAMIE_CACHE_LINE) _Atomic uint32_t visitors;
    ramie_spinlock alarm_lock;
    ramie_time alarm_at; /* what the timerfd is set to, until its event has been taken */
} ramie_reactor;

static ramie_reactor reactor = {.set = -1, .timer = -1, .interrupt = -1, .alarm_at = RAMIE_FOREVER};

static int begin_visit(_Atomic int *fd)
{
    ramie_fetch_add(&reactor.visitors, 1, seq_cst);
    return ramie_load(fd, seq_cst);
}

static void end_visit(void)
{
    ramie_fetch_sub(&reactor.visitors, 1, release);
}

int ramie_reactor_control(int operation, int fd, uint32_t events, uint64_t key)
{
    struct epoll_event event = {.events = events, .data.u64 = key};
    int result = (int)ramie_syscall(epoll_ctl, begin_visit(&reactor.set), operation, fd, &event);
    end_visit();
    return result;
}

static int keep(_Atomic int *place, long fd)
{
    if (fd >= 0)
        ramie_store(place, (int)fd, release);
    return (int)fd;
}

int ramie_poller_open(void)
{
    int fd = keep(&reactor.set, ramie_syscall(epoll_create1, EPOLL_CLOEXEC));
    if (fd >= 0)
        fd = keep(&reactor.timer, ramie_syscall(timerfd_create, CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (fd >= 0)
        fd = ramie_reactor_control(EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLET, ALARM_KEY);
    if (fd >= 0)
        fd = keep(&reactor.interrupt, ramie_syscall(eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd >= 0)
        fd = ramie_reactor_control(EPOLL_CTL_ADD, fd, EPOLLIN, INTERRUPT_KEY);
    if (fd < 0)
        return fd;
    /* For timers that the last stop left behind. */
    ramie_poller_alarm(RAMIE_NOWAIT);
    return 0;
}

static void close_descriptors(void)
{
    _Atomic int *places[] = {&reactor.set, &reactor.timer, &reactor.interrupt};
    for (size_t i = 0; i < RAMIE_COUNT_OF(places); i++) {
        int fd = ramie_exchange(places[i], -1, seq_cst);
        for (unsigned turns = 0; ramie_load(&reactor.visitors, seq_cst);)
            ramie_backoff(&turns);
        if (fd >= 0)
            (void)ramie_syscall(close, fd);
    }
    reactor.alarm_at = RAMIE_FOREVER;
}

void ramie_poller_close(void)
{
    close_descriptors();
    ramie_watches_reset(false);
}

void ramie_poller_after_fork(void)
{
    ramie_store(&reactor.visitors, 0, relaxed);
    reactor.alarm_lock = (ramie_spinlock){};
    close_descriptors();
    ramie_watches_reset(true);
    ramie_watchdog_after_fork();
}

void ramie_poller_interrupt(void)
{
    (void)ramie_syscall(write, begin_visit(&reactor.interrupt), &(uint64_t){1}, sizeof(uint64_t));
    end_visit();
}

void ramie_poller_alarm(ramie_time deadline)
{
    if (deadline == RAMIE_FOREVER)
        return;
    ramie_spin_lock(&reactor.alarm_lock);
    if (deadline < reactor.alarm_at) {
        reactor.alarm_at = deadline;
        /* A time of zero would disarm it. */
        struct itimerspec setting = {.it_value = ramie_timespec_of(deadline > 0 ? deadline : 1)};
        (void)ramie_syscall(timerfd_settime, ramie_load(&reactor.timer, relaxed), TFD_TIMER_ABSTIME,
                            &setting, NULL);
    }
    ramie_spin_unlock(&reactor.alarm_lock);
}

/* An alarm that was asked for before the reset is among the timers looked at after it. */
static void ring_alarm(void)
{
    ramie_spin_lock(&reactor.alarm_lock);
    reactor.alarm_at = RAMIE_FOREVER;
    ramie_spin_unlock(&reactor.alarm_lock);
    ramie_poller_alarm(ramie_timers_fire_all(ramie_clock()));
}

static long harvest(struct epoll_event *events, int timeout)
{
    long count = ramie_syscall(epoll_pwait, ramie_load(&reactor.set, relaxed), events, BATCH,
                               timeout, NULL, 0);
    if (count == -EBADF || count == -EINVAL)
        ramie_panic("the program has closed Ramie's epoll descriptor");
    return count;
}

static void deliver(const struct epoll_event *events, long count)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    for (long i = 0; i < count; i++) {
        if (events[i].data.u64 == ALARM_KEY) {
            ring_alarm();
        } else if (events[i].data.u64 != INTERRUPT_KEY) {
            ramie_tally_add(worker, RAMIE_EVENTS, 1);
            ramie_watch_deliver(events[i].data.u64, events[i].events);
        }
    }
}

void ramie_poller_poll(void)
{
    struct epoll_event events[BATCH];
    deliver(events, harvest(events, 0));
}

void ramie_poller_block(void (*awake)(void *), void *arg)
{
    struct epoll_event events[BATCH];
    long count = harvest(events, -1);
    /* Before the next blocker can come, whose interrupt this would take. */
    for (long i = 0; i < count; i++)
        if (events[i].data.u64 == INTERRUPT_KEY)
            (void)ramie_syscall(read, ramie_load(&reactor.interrupt, relaxed), &(uint64_t){},
                                sizeof(uint64_t));
    awake(arg);
    deliver(events, count);
}
