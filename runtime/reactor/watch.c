/* Each armed case holds the runtime, so the epoll set outlives it. The hold is dropped by whoever
 * learns that the case is done with: its disarming, or its completer. */
#include "reactor/watch.h"

#include "reactor/hosted_watch.h"
#include "reactor/reactor.h"
#include "sched/runtime.h"
#include "sched/wait.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

static_assert(EPOLLIN == POLLIN && EPOLLOUT == POLLOUT && EPOLLPRI == POLLPRI &&
                  EPOLLERR == POLLERR && EPOLLHUP == POLLHUP && EPOLLRDHUP == POLLRDHUP,
              "epoll's events are poll's");

enum {
    CHUNK = 1024,
    ALWAYS = EPOLLERR | EPOLLHUP,
    INWARD = EPOLLIN | EPOLLPRI | EPOLLRDHUP,
};

#define OWNED_EVENTS (INWARD | EPOLLOUT | EPOLLET)

static _Atomic(ramie_watch *) chunks[RAMIE_MAX_DESCRIPTORS / CHUNK];

ramie_watch *ramie_watch_find(int fd)
{
    if (fd < 0 || fd >= RAMIE_MAX_DESCRIPTORS)
        return NULL;
    /* Acquire: pairs with the swap in ramie_watch_of(). */
    ramie_watch *chunk = ramie_load(&chunks[fd / CHUNK], acquire);
    return chunk ? &chunk[fd % CHUNK] : NULL;
}

int ramie_watch_of(int fd, ramie_watch **watch)
{
    if (ramie_likely(*watch = ramie_watch_find(fd)))
        return 0;
    if (fd < 0 || fd >= RAMIE_MAX_DESCRIPTORS)
        return fd < 0 ? -EBADF : -EMFILE;
    ramie_watch *chunk = ramie_alloc_lines(CHUNK * sizeof *chunk), *other = NULL;
    if (!chunk)
        return -ENOMEM;
    memset(chunk, 0, CHUNK * sizeof *chunk);
    for (int i = 0; i < CHUNK; i++)
        chunk[i].fd = fd - fd % CHUNK + i;
    if (!ramie_cas(&chunks[fd / CHUNK], &other, chunk, acq_rel)) {
        ramie_free_lines(chunk, CHUNK * sizeof *chunk);
        chunk = other;
    }
    *watch = &chunk[fd % CHUNK];
    return 0;
}

static int control(const ramie_watch *watch, int operation, uint32_t events)
{
    uint64_t key = (uint64_t)watch->registration << 32 | (uint32_t)watch->fd;
    return ramie_reactor_control(operation, watch->fd, events, key);
}

static int add(ramie_watch *watch, uint32_t events)
{
    watch->registration++;
    if (watch->mode == RAMIE_WATCH_SPENT && !control(watch, EPOLL_CTL_MOD, events))
        return 0;
    int error = control(watch, EPOLL_CTL_ADD, events);
    /* The same file is back at this number, after a close that a duplicate kept from the set. */
    return error == -EEXIST ? control(watch, EPOLL_CTL_MOD, events) : error;
}

static void leave_set(ramie_watch *watch)
{
    if (watch->mode != RAMIE_WATCH_ABSENT)
        (void)control(watch, EPOLL_CTL_DEL, 0);
    watch->mode = RAMIE_WATCH_ABSENT;
    watch->registration++;
}

static const ramie_case_kind edge_kinds[2];

static bool is_edge_case(const ramie_case *c)
{
    return c->kind == &edge_kinds[RAMIE_READING] || c->kind == &edge_kinds[RAMIE_WRITING];
}

static uint32_t interest_of(const ramie_case *c)
{
    if (is_edge_case(c))
        return c->kind == &edge_kinds[RAMIE_READING] ? INWARD : EPOLLOUT;
    return (uint32_t)c->detail;
}

uint32_t ramie_watch_interest(const ramie_case_queue *waiting)
{
    uint32_t events = 0;
    for (ramie_case *c = waiting->first; c; c = ramie_case_queue_after(waiting, c))
        events |= interest_of(c);
    return events;
}

void ramie_watch_claim(ramie_case_queue *waiting, uint32_t events, int error,
                       ramie_case_queue *claimed)
{
    for (ramie_case *c = waiting->first, *next; c; c = next) {
        next = ramie_case_queue_after(waiting, c);
        uint32_t ready = events & (interest_of(c) | ALWAYS);
        if (!ready)
            continue;
        ramie_case_queue_remove(waiting, c);
        if (ramie_waiter_claim(c->waiter, RAMIE_CLAIMED)) {
            c->result = error || is_edge_case(c) ? error : (int)ready;
            ramie_case_queue_push(claimed, c);
        }
    }
}

static void unlock_and_complete(ramie_watch *watch, ramie_case_queue *claimed)
{
    ramie_spin_unlock(&watch->lock);
    for (ramie_case *c; (c = claimed->first);) {
        ramie_case_queue_remove(claimed, c);
        ramie_case_complete(c, c->result);
        ramie_runtime_drop(ramie_this_thread()->worker);
    }
}

/* Arms a raw descriptor again for its waiters and for `more`. If its number no longer names the
 * file that they wait on, they fail. */
static void rearm_raw(ramie_watch *watch, uint32_t more, ramie_case_queue *claimed)
{
    if (watch->mode != RAMIE_WATCH_RAW)
        return;
    if (!watch->waiting.first ||
        control(watch, EPOLL_CTL_MOD,
                ramie_watch_interest(&watch->waiting) | more | EPOLLONESHOT)) {
        ramie_watch_claim(&watch->waiting, ALWAYS, -EBADF, claimed);
        leave_set(watch);
    }
}

void ramie_watch_count_edges(ramie_watch *watch, uint32_t events)
{
    if (events & (ALWAYS | EPOLLRDHUP | EPOLLPRI))
        ramie_store(&watch->unusual, true, relaxed);
    /* Release: whoever sees the new count sees `unusual`. */
    if (events & (INWARD | ALWAYS))
        ramie_bump(&watch->edges[RAMIE_READING], 1, release);
    if (events & (EPOLLOUT | ALWAYS))
        ramie_bump(&watch->edges[RAMIE_WRITING], 1, release);
}

void ramie_watch_deliver(uint64_t key, uint32_t events)
{
    ramie_watch *watch = ramie_watch_find((int)(uint32_t)key);
    ramie_case_queue claimed = {};
    ramie_spin_lock(&watch->lock);
    if (watch->registration == key >> 32) {
        ramie_watch_count_edges(watch, events);
        ramie_watch_claim(&watch->waiting, events, 0, &claimed);
        /* An entry that has fired is silent, and far cheaper to arm again than to make anew. */
        if (watch->mode == RAMIE_WATCH_RAW && !watch->waiting.first)
            watch->mode = RAMIE_WATCH_SPENT;
        rearm_raw(watch, 0, &claimed);
    }
    unlock_and_complete(watch, &claimed);
}

static void change_hands(ramie_watch *watch, bool owned)
{
    ramie_case_queue claimed = {};
    ramie_spin_lock(&watch->lock);
    ramie_watch_claim(&watch->waiting, ALWAYS, -EBADF, &claimed);
    leave_set(watch);
    watch->disowned = !owned;
    ramie_store(&watch->unusual, false, relaxed);
    unlock_and_complete(watch, &claimed);
    ramie_hosted_watches_fail(watch);
}

void ramie_watch_own(ramie_watch *watch)
{
    change_hands(watch, true);
}

void ramie_watch_disown(ramie_watch *watch)
{
    change_hands(watch, false);
}

/* Ends an arming that began with begin_arming(): files the case unless there is a `refusal`. */
static int end_arming(ramie_watch *watch, ramie_case *c, int refusal, ramie_case_queue *claimed)
{
    if (!refusal)
        ramie_case_queue_push(&watch->waiting, c);
    unlock_and_complete(watch, claimed);
    if (refusal)
        ramie_runtime_drop(ramie_this_thread()->worker);
    return refusal;
}

static int begin_arming(ramie_watch *watch)
{
    int error = ramie_runtime_hold(ramie_this_thread()->worker);
    if (!error)
        ramie_spin_lock(&watch->lock);
    return error;
}

void ramie_watch_disarm(ramie_watch *watch, ramie_case *c)
{
    ramie_host *host = ramie_host_serving(c->waiter);
    if (host) {
        ramie_hosted_watch_disarm(host, watch, c);
        return;
    }
    ramie_spin_lock(&watch->lock);
    ramie_case_queue_remove(&watch->waiting, c);
    if (watch->mode == RAMIE_WATCH_RAW && !watch->waiting.first)
        leave_set(watch);
    ramie_spin_unlock(&watch->lock);
    ramie_runtime_drop(ramie_this_thread()->worker);
}

int ramie_watch_arm_events(ramie_watch *watch, ramie_case *c)
{
    ramie_host *host = ramie_host_serving(c->waiter);
    if (host)
        return ramie_hosted_watch_arm(host, watch, c);
    int refusal = begin_arming(watch);
    if (refusal)
        return refusal;
    ramie_case_queue claimed = {};
    rearm_raw(watch, interest_of(c), &claimed);
    if (watch->mode == RAMIE_WATCH_OWNED) {
        /* This reports an edge again, if one has passed since the caller polled. */
        refusal = control(watch, EPOLL_CTL_MOD, OWNED_EVENTS);
    } else if (watch->mode != RAMIE_WATCH_RAW) {
        if (!(refusal = add(watch, interest_of(c) | EPOLLONESHOT)))
            watch->mode = RAMIE_WATCH_RAW;
    }
    return end_arming(watch, c, refusal, &claimed);
}

static ramie_direction direction_of(const ramie_case *edge)
{
    return (ramie_direction)(edge->kind - edge_kinds);
}

static int attempt_edge(ramie_case *c)
{
    ramie_watch *watch = c->object;
    /* Acquire: pairs with ramie_watch_deliver(). */
    uint32_t edges = ramie_load(&watch->edges[direction_of(c)], acquire);
    return edges == (uint32_t)c->detail ? RAMIE_PENDING : 0;
}

/* Joining the set reports whatever is ready already, so no earlier edge is missed. */
static int register_owned(ramie_watch *watch)
{
    int error = add(watch, OWNED_EVENTS);
    if (!error)
        watch->mode = RAMIE_WATCH_OWNED;
    return error;
}

static int refusal_at(ramie_watch *watch, ramie_direction direction, uint32_t seen)
{
    if (watch->disowned)
        return -EBADF;
    return ramie_load(&watch->edges[direction], relaxed) == seen ? 0 : RAMIE_PENDING;
}

int ramie_watch_refusal(ramie_watch *watch, ramie_case *c)
{
    return is_edge_case(c) ? refusal_at(watch, direction_of(c), (uint32_t)c->detail) : 0;
}

RAMIE_INLINE int arm_owned(ramie_watch *watch, ramie_case *c, ramie_direction direction,
                           uint32_t seen)
{
    ramie_host *host = ramie_host_serving(c->waiter);
    if (host)
        return ramie_hosted_watch_arm(host, watch, c);
    int refusal = begin_arming(watch);
    if (refusal)
        return refusal;
    refusal = refusal_at(watch, direction, seen);
    if (!refusal && watch->mode != RAMIE_WATCH_OWNED)
        refusal = register_owned(watch);
    return end_arming(watch, c, refusal, &(ramie_case_queue){});
}

int ramie_watch_arm_drained(ramie_watch *watch, ramie_case *c, uint32_t seen)
{
    return arm_owned(watch, c, RAMIE_READING, seen);
}

static int arm_edge(ramie_case *c)
{
    return arm_owned(c->object, c, direction_of(c), (uint32_t)c->detail);
}

static void disarm_edge(ramie_case *c)
{
    ramie_watch_disarm(c->object, c);
}

static const ramie_case_kind edge_kinds[2] = {
    [RAMIE_READING] = {.name = "read",
                       .attempt = attempt_edge,
                       .arm = arm_edge,
                       .disarm = disarm_edge},
    [RAMIE_WRITING] = {.name = "write",
                       .attempt = attempt_edge,
                       .arm = arm_edge,
                       .disarm = disarm_edge},
};

ramie_case ramie_watch_case(ramie_watch *watch, ramie_direction direction, uint32_t seen)
{
    return (ramie_case){.kind = &edge_kinds[direction], .object = watch, .detail = (int)seen};
}

static void reset(ramie_watch *watch, bool forked)
{
    if (forked) {
        watch->lock = (ramie_spinlock){};
        watch->waiting = (ramie_case_queue){};
    }
    ramie_spin_lock(&watch->lock);
    watch->mode = RAMIE_WATCH_ABSENT;
    ramie_spin_unlock(&watch->lock);
}

void ramie_watches_reset(bool forked)
{
    for (size_t i = 0; i < RAMIE_COUNT_OF(chunks); i++) {
        ramie_watch *chunk = ramie_load(&chunks[i], acquire);
        for (size_t j = 0; chunk && j < CHUNK; j++)
            reset(&chunk[j], forked);
    }
}
