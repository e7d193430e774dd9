/* Every way in which one party can let another go on. There are two sides, 0 and 1. */
#ifndef BENCH_MEDIA_H
#define BENCH_MEDIA_H

#include "spaces.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

typedef struct medium {
    const char *name;
    int slowness; /* the size is divided by it */
    void (*give)(int side);
    /* A fiber or thread calls `wait`; a task awaits `future`, if there is one. Then comes `reset`.
     */
    int (*wait)(int side);
    ramie_future *(*future)(ramie_future_slot *slot, int side);
    void (*reset)(int side);
} medium;

enum {
    LARGE = 4096
};

static struct side {
    alignas(128) ramie_chan *channel, *large_channel;
    ramie_semaphore semaphore;
    ramie_event event;
    ramie_wait_group group;
    ramie_cond cond;
    bool flag;
    ramie_fiber *party;
    ramie_promise *promise;
    ramie_watcher *watcher;
    ramie_notice notice;
    ramie_io pipe[2], socket, datagrams;
    int counter;
    ramie_signals *signals;
    int64_t word;
    char large[LARGE];
} sides[2];

static ramie_mutex flags_lock;
static ramie_space *space, *watched;
/* The deadline of calls that never have to wait. A task may not use another than RAMIE_NOWAIT. */
static ramie_time at_once = RAMIE_FOREVER;

#define AS_FUTURE(name, wait_case)                                                                 \
    static ramie_future *name(ramie_future_slot *slot, int side)                                   \
    {                                                                                              \
        return ramie_future_case(slot, wait_case);                                                 \
    }

static void give_channel(int side)
{
    BENCH_CHECK(ramie_chan_send(sides[side].channel, &sides[!side].word, at_once) == 0);
}

static int wait_channel(int side)
{
    return ramie_chan_recv(sides[side].channel, &sides[side].word, RAMIE_FOREVER);
}

AS_FUTURE(channel_future, ramie_case_recv(sides[side].channel, &sides[side].word))

static void give_large(int side)
{
    BENCH_CHECK(ramie_chan_send(sides[side].large_channel, sides[!side].large, at_once) == 0);
}

static int wait_large(int side)
{
    return ramie_chan_recv(sides[side].large_channel, sides[side].large, RAMIE_FOREVER);
}

AS_FUTURE(large_future, ramie_case_recv(sides[side].large_channel, sides[side].large))

static void give_semaphore(int side)
{
    BENCH_CHECK(ramie_semaphore_release(&sides[side].semaphore, 1) == 0);
}

static int wait_semaphore(int side)
{
    return ramie_semaphore_acquire(&sides[side].semaphore, 1, RAMIE_FOREVER);
}

AS_FUTURE(semaphore_future, ramie_case_acquire(&sides[side].semaphore, 1))

static void give_event(int side)
{
    ramie_event_set(&sides[side].event);
}

static int wait_event(int side)
{
    return ramie_event_wait(&sides[side].event, RAMIE_FOREVER);
}

AS_FUTURE(event_future, ramie_case_event(&sides[side].event))

static void reset_event(int side)
{
    ramie_event_reset(&sides[side].event);
}

static void give_group(int side)
{
    ramie_wait_group_done(&sides[side].group);
}

static int wait_group(int side)
{
    return ramie_wait_group_wait(&sides[side].group, RAMIE_FOREVER);
}

AS_FUTURE(group_future, ramie_case_wait_group(&sides[side].group))

static void reset_group(int side)
{
    ramie_wait_group_add(&sides[side].group, 1);
}

static void give_cond(int side)
{
    ramie_mutex_lock(&flags_lock);
    sides[side].flag = true;
    ramie_mutex_unlock(&flags_lock);
    ramie_cond_signal(&sides[side].cond);
}

static int wait_cond(int side)
{
    int status = 0;
    ramie_mutex_lock(&flags_lock);
    while (!sides[side].flag && status == 0)
        status = ramie_cond_wait(&sides[side].cond, &flags_lock, RAMIE_FOREVER);
    sides[side].flag = false;
    ramie_mutex_unlock(&flags_lock);
    return status;
}

static void give_permit(int side)
{
    ramie_unpark(sides[side].party);
}

static int wait_permit(int)
{
    return ramie_park(RAMIE_FOREVER);
}

static void give_promise(int side)
{
    BENCH_CHECK(ramie_promise_complete(sides[side].promise, 0, NULL) == 0);
}

static ramie_future *promise_future(ramie_future_slot *, int side)
{
    return ramie_promise_future(sides[side].promise);
}

static int wait_promise(int side)
{
    return ramie_await(promise_future(NULL, side), RAMIE_FOREVER);
}

static void reset_promise(int side)
{
    ramie_promise_free(sides[side].promise);
    BENCH_CHECK(ramie_promise_new(&sides[side].promise) == 0);
}

static void give_tuple(int side)
{
    BENCH_CHECK(ramie_space_write(space, RAMIE_TUPLE(side, sides[!side].word), at_once) == 0);
}

static int wait_tuple(int side)
{
    return ramie_space_take(space, RAMIE_TUPLE(side, &sides[side].word), RAMIE_FOREVER);
}

AS_FUTURE(tuple_future, ramie_case_take(space, RAMIE_TUPLE(side, &sides[side].word)))

static void give_notice(int side)
{
    BENCH_CHECK(ramie_space_write(watched, RAMIE_TUPLE(side), at_once) == 0);
}

static int wait_notice(int side)
{
    return ramie_watcher_next(sides[side].watcher, &sides[side].notice, RAMIE_FOREVER);
}

AS_FUTURE(notice_future, ramie_case_notice(sides[side].watcher, &sides[side].notice))

static void reset_notice(int side)
{
    ramie_tuple_free(sides[side].notice.tuple);
    BENCH_CHECK(ramie_space_take(watched, RAMIE_TUPLE(side), at_once) == 0);
}

static void put_byte(ramie_io io)
{
    BENCH_CHECK(ramie_write(io, "!", 1, at_once) == 1);
}

static void get_byte(ramie_io io)
{
    char bytes[8];
    BENCH_CHECK(ramie_read(io, bytes, sizeof bytes, at_once) == 1);
}

/* For a fiber or thread the read in `reset` is the wait. */
static int wait_later(int)
{
    return 0;
}

#define OVER_IO(name, reader, writer)                                                              \
    static void give_##name(int side)                                                              \
    {                                                                                              \
        put_byte(writer);                                                                          \
    }                                                                                              \
    static void reset_##name(int side)                                                             \
    {                                                                                              \
        get_byte(reader);                                                                          \
    }                                                                                              \
    AS_FUTURE(name##_future, ramie_case_io(reader, POLLIN))

OVER_IO(pipe, sides[side].pipe[0], sides[side].pipe[1])
OVER_IO(socket, sides[side].socket, sides[!side].socket)
OVER_IO(datagram, sides[side].datagrams, sides[!side].datagrams)

static void give_descriptor(int side)
{
    BENCH_CHECK(eventfd_write(sides[side].counter, 1) == 0);
}

static int wait_descriptor(int side)
{
    return ramie_wait_fd(sides[side].counter, POLLIN, RAMIE_FOREVER);
}

AS_FUTURE(descriptor_future, ramie_case_fd(sides[side].counter, POLLIN))

static void reset_descriptor(int side)
{
    eventfd_t count;
    BENCH_CHECK(eventfd_read(sides[side].counter, &count) == 0 && count == 1);
}

static int signal_of(int side)
{
    return side ? SIGUSR2 : SIGUSR1;
}

static void give_signal(int side)
{
    BENCH_CHECK(raise(signal_of(side)) == 0);
}

static int wait_signal(int side)
{
    return ramie_signals_wait(sides[side].signals, RAMIE_FOREVER);
}

AS_FUTURE(signal_future, ramie_case_signals(sides[side].signals))

static const medium media[] = {
    {"channel", 1, give_channel, wait_channel, channel_future, NULL},
    {"large", 2, give_large, wait_large, large_future, NULL},
    {"semaphore", 1, give_semaphore, wait_semaphore, semaphore_future, NULL},
    {"event", 1, give_event, wait_event, event_future, reset_event},
    {"group", 1, give_group, wait_group, group_future, reset_group},
    {"cond", 1, give_cond, wait_cond, NULL, NULL},
    {"park", 1, give_permit, wait_permit, NULL, NULL},
    {"promise", 1, give_promise, wait_promise, promise_future, reset_promise},
    {"tuple", 2, give_tuple, wait_tuple, tuple_future, NULL},
    {"notice", 2, give_notice, wait_notice, notice_future, reset_notice},
    {"pipe", 10, give_pipe, wait_later, pipe_future, reset_pipe},
    {"socket", 10, give_socket, wait_later, socket_future, reset_socket},
    {"datagram", 10, give_datagram, wait_later, datagram_future, reset_datagram},
    {"descriptor", 10, give_descriptor, wait_descriptor, descriptor_future, reset_descriptor},
    {"signal", 10, give_signal, wait_signal, signal_future, NULL},
};

static void connect_sides(void)
{
    ramie_io listener;
    ramie_address address;
    BENCH_CHECK(ramie_listen(&listener, "127.0.0.1:0", NULL) == 0);
    BENCH_CHECK(ramie_local_address(listener, &address) == 0);
    BENCH_CHECK(ramie_connect_any(&sides[0].socket, &address, 1, RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_accept(listener, &sides[1].socket, RAMIE_FOREVER) == 0);
    ramie_close(listener);
    for (int side = 0; side < 2; side++)
        BENCH_CHECK(ramie_datagram_bind(&sides[side].datagrams, "127.0.0.1:0", NULL) == 0);
    for (int side = 0; side < 2; side++) {
        BENCH_CHECK(ramie_local_address(sides[!side].datagrams, &address) == 0);
        BENCH_CHECK(connect(ramie_io_fd(sides[side].datagrams), &address.as.any, address.size) ==
                    0);
    }
}

static void open_media(void)
{
    space = bench_space();
    watched = bench_space();
    connect_sides();
    for (int side = 0; side < 2; side++) {
        struct side *own = &sides[side];
        BENCH_CHECK(ramie_chan_new(&own->channel, sizeof own->word, 1) == 0);
        BENCH_CHECK(ramie_chan_new(&own->large_channel, LARGE, 1) == 0);
        reset_group(side);
        reset_promise(side);
        BENCH_CHECK(
            ramie_space_watch(watched, RAMIE_TUPLE(side), RAMIE_WRITTEN, 4, &own->watcher) == 0);
        BENCH_CHECK(ramie_pipe(&own->pipe[0], &own->pipe[1]) == 0);
        BENCH_CHECK((own->counter = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) >= 0);
        BENCH_CHECK(ramie_signals_open(&own->signals, &(int){signal_of(side)}, 1) == 0);
    }
}

#endif
