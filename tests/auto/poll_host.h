/* The smallest host: a poll() loop that counts its hooks' calls and checks their contract. */
#pragma once

#include "support/scenario.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MOST_WAITS = 16
};

typedef struct poll_host {
    int bell;
    ramie_run_queue ready;
    ramie_time alarm_at;
    ramie_host_wait *waits[MOST_WAITS];
    int refusal; /* what io_wait answers */
    int io_waits, sleeps, blocks, closes;
    atomic_int unblocks;
    pid_t child;
} poll_host;

static inline int poll_host_io_wait(void *context, ramie_host_wait *wait)
{
    poll_host *host = context;
    if (host->refusal)
        return host->refusal;
    host->io_waits++;
    ramie_host_wait **place = NULL;
    for (int i = 0; i < MOST_WAITS; i++) {
        CHECK(!host->waits[i] || host->waits[i]->fd != wait->fd);
        place = host->waits[i] ? place : &host->waits[i];
    }
    CHECK(place);
    *place = wait;
    wait->data = place;
    return 0;
}

static inline int poll_host_process_wait(void *context, ramie_host_wait *wait)
{
    ((poll_host *)context)->child = wait->pid;
    return poll_host_io_wait(context, wait);
}

static inline void poll_host_withdraw(void *, ramie_host_wait *wait)
{
    CHECK(*(ramie_host_wait **)wait->data == wait);
    *(ramie_host_wait **)wait->data = NULL;
}

static inline void poll_host_sleep(void *context, ramie_time deadline)
{
    ((poll_host *)context)->sleeps++;
    ((poll_host *)context)->alarm_at = deadline;
}

static inline void poll_host_turn(poll_host *host)
{
    struct pollfd asked[MOST_WAITS + 1] = {[MOST_WAITS] = {.fd = host->bell, .events = POLLIN}};
    for (int i = 0; i < MOST_WAITS; i++) {
        const ramie_host_wait *wait = host->waits[i];
        asked[i] =
            (struct pollfd){.fd = wait ? wait->fd : -1, .events = (short)(wait ? wait->events : 0)};
    }
    int64_t left = host->alarm_at - ramie_now();
    left = left > 0 ? left : 0;
    ppoll(asked, MOST_WAITS + 1, &(struct timespec){left / RAMIE_SECOND, left % RAMIE_SECOND},
          NULL);
    for (int i = 0; i < MOST_WAITS; i++)
        if (asked[i].revents && host->waits[i] && host->waits[i]->fd == asked[i].fd)
            ramie_scheduler_ready(host->waits[i],
                                  asked[i].revents & POLLNVAL ? -EBADF : asked[i].revents);
    if (ramie_now() >= host->alarm_at) {
        host->alarm_at = RAMIE_FOREVER;
        ramie_scheduler_alarm();
    }
    eventfd_read(host->bell, &(eventfd_t){});
    ramie_run_queue_run(&host->ready);
}

static inline void poll_host_block(void *context, ramie_fiber *fiber)
{
    if (fiber)
        ((poll_host *)context)->blocks++;
    else
        poll_host_turn(context);
}

static inline void poll_host_unblock(void *context, ramie_fiber *fiber)
{
    poll_host *host = context;
    if (fiber)
        ramie_run_queue_push(&host->ready, fiber);
    host->unblocks += fiber != NULL;
    CHECK_OK(eventfd_write(host->bell, 1));
}

static inline void poll_host_close(void *context)
{
    poll_host *host = context;
    host->closes++;
    while (ramie_scheduler_pending())
        poll_host_turn(host);
    for (int i = 0; i < MOST_WAITS; i++)
        CHECK(!host->waits[i]);
    CHECK_OK(close(host->bell));
}

static const ramie_scheduler poll_host_hooks = {.io_wait = poll_host_io_wait,
                                                .process_wait = poll_host_process_wait,
                                                .withdraw = poll_host_withdraw,
                                                .sleep = poll_host_sleep,
                                                .block = poll_host_block,
                                                .unblock = poll_host_unblock,
                                                .close = poll_host_close};

static inline void poll_host_install(poll_host *host)
{
    *host = (poll_host){.bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), .alarm_at = RAMIE_FOREVER};
    CHECK_OK(ramie_scheduler_install(&poll_host_hooks, host));
}
