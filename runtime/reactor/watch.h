/* What the reactor knows of each descriptor number, and who waits on it.
 *
 * Watches are never freed, so an event that arrives after a close touches nothing invalid, and its
 * stale `registration` gives it away. A descriptor is in the epoll set in one of two ways:
 *
 *   raw     one-shot, armed only while someone waits in ramie_wait_fd()
 *   owned   edge-triggered, from a handle's first wait until ramie_watch_disown()
 */
#pragma once

#include "sched/case.h"
#include "sys/spinlock.h"

typedef enum ramie_direction {
    RAMIE_READING,
    RAMIE_WRITING,
} ramie_direction;

typedef struct ramie_watch {
    alignas(RAMIE_CACHE_LINE) ramie_spinlock lock;
    uint32_t registration; /* counts additions to the epoll set */
    /* Events so far, by direction. Read the count, try the call, and after EAGAIN wait for the
     * count to change. Written under the lock. */
    _Atomic uint32_t edges[2];
    /* An owned descriptor has reported a hang-up, an error or urgent data, so a short read no
     * longer means that it is drained. Set before the edge is counted. */
    _Atomic bool unusual;
    enum : uint8_t {
        RAMIE_WATCH_ABSENT,
        RAMIE_WATCH_RAW,
        RAMIE_WATCH_SPENT, /* raw, and has fired; the number may name another file by now */
        RAMIE_WATCH_OWNED,
    } mode;
    bool disowned; /* edge waits fail, until ramie_watch_own() */
    int fd;
    ramie_case_queue waiting;
    /* For the io layer, which may keep a handle's state here. Zero at first; never touched here. */
    alignas(8) unsigned char handle[32];
} ramie_watch;

#define RAMIE_MAX_DESCRIPTORS (1 << 24)

/* Finds or makes the watch of `fd`. Returns -EBADF, -EMFILE past the limit, or -ENOMEM. */
int ramie_watch_of(int fd, ramie_watch **watch);

/* Finds it only; NULL if it was never made. */
RAMIE_SHARED ramie_watch *ramie_watch_find(int fd);

/* A handle takes charge of the descriptor. Stale waits on its number end with -EBADF. */
void ramie_watch_own(ramie_watch *watch);

/* Before the owner closes it: takes it out of the epoll set, and ends present and future waits with
 * -EBADF. Also for a raw descriptor that is about to be closed, whose present waits it ends. */
RAMIE_SHARED void ramie_watch_disown(ramie_watch *watch);

/* A case with result 0 that is ready once `edges[direction]` of an owned descriptor differs from
 * `seen`. An event completes every such case of its direction. */
ramie_case ramie_watch_case(ramie_watch *watch, ramie_direction direction, uint32_t seen);

/* For ramie_wait_fd(): files a case whose `detail` holds the poll events that it waits for, and
 * that an event completes with the ready ones. */
int ramie_watch_arm_events(ramie_watch *watch, ramie_case *c);
/* The same with no system call, for an owned descriptor that has nothing to read unless its count
 * of reading edges moves on from `seen`. Returns RAMIE_PENDING if that has. */
int ramie_watch_arm_drained(ramie_watch *watch, ramie_case *c, uint32_t seen);
void ramie_watch_disarm(ramie_watch *watch, ramie_case *c);

/* What hosted_watch.c shares with the reactor. Under the watch's lock: why a case cannot be filed,
 * or 0; and noting that the descriptor has reported `events`. */
int ramie_watch_refusal(ramie_watch *watch, ramie_case *c);
void ramie_watch_count_edges(ramie_watch *watch, uint32_t events);

/* Under the lock of `waiting`: the events that its cases wait for; and moving those that `events`
 * concern, and that can be claimed, to `claimed`. With an `error`, that is their result. */
uint32_t ramie_watch_interest(const ramie_case_queue *waiting);
void ramie_watch_claim(ramie_case_queue *waiting, uint32_t events, int error,
                       ramie_case_queue *claimed);

/* For the reactor: delivers one epoll event. */
void ramie_watch_deliver(uint64_t key, uint32_t events);

/* For the reactor: the epoll set is gone, and with `forked` the waiters too. */
void ramie_watches_reset(bool forked);
