/* What stands behind a ramie_io: a generation and a count of users, kept in the descriptor's watch.
 *
 *   closed -> open      ramie_handle_open(), with the next generation
 *   open   -> closing   ramie_close(); no new user gets in, and the waiters are woken
 *   closing -> closed   the last user, who closes the descriptor
 *
 * Invariant: a system call that has an effect is made on the number only by a user, so it cannot
 * have been reused. Nobody is a user while parked for readiness. Such a waiter may be late for a
 * close and even a reopening, so each opening counts as an edge, which sends it back to find its
 * handle stale. */
#pragma once

#include "reactor/watch.h"
#include "sched/wait.h"
#include "sys/syscall.h"

#include <ramie/io.h>

#include <poll.h>

typedef enum ramie_handle_kind : uint8_t {
    RAMIE_HANDLE_TCP,
    RAMIE_HANDLE_STREAM,  /* any other stream socket */
    RAMIE_HANDLE_MESSAGE, /* a socket that keeps boundaries */
    RAMIE_HANDLE_PIPE,    /* a pipe or device, until it refuses RWF_NOWAIT */
    RAMIE_HANDLE_POLLED,  /* one that has to be polled before each call */
    RAMIE_HANDLE_FILE,    /* never "not ready", so what may block is offloaded */
    RAMIE_HANDLE_MEMORY,  /* a file with no device behind it */
} ramie_handle_kind;

typedef enum ramie_file_writes : uint8_t {
    RAMIE_WRITES_UNTRIED,
    RAMIE_WRITES_BUFFERED, /* they end in the page cache of a local file system */
    RAMIE_WRITES_MAY_WAIT,
} ramie_file_writes;

typedef struct __attribute__((may_alias)) ramie_handle {
    _Atomic uint64_t word; /* the generation, as in the id; the users; the open bit */
    /* The count of reading edges from before a read that left nothing behind. Only a hint for
     * saving a system call, so it is relaxed: an older value just costs that call. */
    _Atomic uint32_t drained_at;
    _Atomic ramie_handle_kind kind; /* relaxed: it only ever moves to a kind that also works */
    /* The descriptor may lack O_NONBLOCK, or is a file: a user may stay for long. */
    bool may_block;
    /* Hints for a file, and so relaxed; see file.c. */
    _Atomic ramie_file_writes writes;
    _Atomic ramie_time congested_until;
} ramie_handle;

#define RAMIE_HANDLE_OPEN UINT64_C(1)
#define RAMIE_HANDLE_USER UINT64_C(2)
#define RAMIE_HANDLE_USERS UINT64_C(0xFFFFFFFE)
#define RAMIE_HANDLE_GENERATION (~UINT64_C(0) << 32)

RAMIE_INLINE ramie_handle *ramie_handle_of(ramie_watch *watch)
{
    return (ramie_handle *)watch->handle;
}

RAMIE_INLINE ramie_handle_kind ramie_handle_kind_of(ramie_watch *watch)
{
    return ramie_load(&ramie_handle_of(watch)->kind, relaxed);
}

/* Makes a handle of what a system call returned: passes an error on, and closes the descriptor if
 * it cannot. */
int ramie_handle_open(ramie_io *io, long fd, ramie_handle_kind kind, bool may_block);

/* The kind that suits an open descriptor, or an error. */
int ramie_handle_classify(int fd);

/* NULL only for an id that no handle has had. */
RAMIE_INLINE ramie_watch *ramie_handle_watch(ramie_io io)
{
    return ramie_watch_find((int)(io.id & INT32_MAX));
}

/* Becomes a user, or returns NULL if the handle is closed. */
RAMIE_INLINE ramie_watch *ramie_handle_use(ramie_io io)
{
    ramie_watch *watch = ramie_handle_watch(io);
    if (ramie_unlikely(!watch))
        return NULL;
    _Atomic uint64_t *word = &ramie_handle_of(watch)->word;
    uint64_t open = (io.id & RAMIE_HANDLE_GENERATION) | RAMIE_HANDLE_OPEN;
    /* Acquire: pairs with the store that opened it. */
    for (uint64_t found = open; (found & ~RAMIE_HANDLE_USERS) == open;)
        if (ramie_likely(ramie_cas(word, &found, found + RAMIE_HANDLE_USER, acquire)))
            return watch;
    return NULL;
}

/* Returns the result of close() to the last user of a closing handle, else 0. */
RAMIE_INLINE int ramie_handle_leave(ramie_watch *watch)
{
    /* Acquire and release: every user's call comes before the close and the next opening. */
    uint64_t found = ramie_fetch_sub(&ramie_handle_of(watch)->word, RAMIE_HANDLE_USER, acq_rel);
    if (ramie_likely((uint32_t)found != RAMIE_HANDLE_USER))
        return 0;
    return (int)ramie_syscall(close, watch->fd);
}

/* A system call on a handle's descriptor, which is its first argument. */
#define ramie_handle_syscall(io, name, ...)                                                        \
    ({                                                                                             \
        long result_ = -EBADF;                                                                     \
        ramie_watch *watch_ = ramie_handle_use(io);                                                \
        if (watch_) {                                                                              \
            result_ = ramie_syscall(name, watch_->fd, __VA_ARGS__);                                \
            ramie_handle_leave(watch_);                                                            \
        }                                                                                          \
        result_;                                                                                   \
    })

RAMIE_INLINE uint32_t ramie_handle_edges(ramie_watch *watch, ramie_direction direction)
{
    /* Acquire: pairs with the reactor's count, which follows its setting of `unusual`. */
    return ramie_load(&watch->edges[direction], acquire);
}

/* Whether there is nothing to read unless the count of edges moves on from `seen`. */
RAMIE_INLINE bool ramie_handle_drained(ramie_watch *watch, uint32_t seen)
{
    return ramie_load(&ramie_handle_of(watch)->drained_at, relaxed) == seen &&
           !ramie_load(&watch->unusual, relaxed);
}

/* Asks the kernel whether a call would go through. */
bool ramie_handle_ready(ramie_watch *watch, ramie_direction direction);

/* One try at an operation, by a user. */
typedef struct ramie_try {
    ramie_watch *watch;
    uint32_t seen; /* edges before it */
    bool last;     /* no wait follows, so it must go by the kernel's word and not the reactor's */
    bool lingered;
    ramie_time deadline;
} ramie_try;

/* The first part of a plain thread's wait. True if it is time to try again. */
bool ramie_handle_linger(ramie_io io, const ramie_try *try, ramie_direction direction);

/* ramie_wait_case() of an edge, inline: returns into frames from before a switch are mispredicted,
 * so one less is worth having. Returns 0 if it is time to try again, or an error. */
RAMIE_INLINE int ramie_handle_await(const ramie_try *try, ramie_direction direction)
{
    ramie_fiber *self = ramie_self();
    ramie_case edge = ramie_watch_case(try->watch, direction, try->seen);
    ramie_wait_open(self, &edge, RAMIE_WAIT_CANCELLABLE);
    int result = edge.kind->arm(&edge);
    if (ramie_likely(!result))
        result = ramie_wait_park(self, &edge, try->deadline);
    else if (!ramie_waiter_claim(edge.waiter, RAMIE_RETRY)) /* a canceller owes a wake */
        ramie_wait_block(self, &(ramie_wait){.waiter = edge.waiter}, RAMIE_FOREVER, false);
    return result == RAMIE_PENDING ? 0 : result;
}

/* Calls `attempt` until it returns something other than -EAGAIN, with a wait for an edge between
 * calls. The caller has been through ramie_wait_enter(). */
RAMIE_INLINE long ramie_handle_retry(ramie_io io, ramie_direction direction,
                                     long (*attempt)(const ramie_try *, void *), void *arg,
                                     ramie_time deadline)
{
    for (ramie_try try = {.last = deadline <= RAMIE_NOWAIT, .deadline = deadline};;) {
        try.watch = ramie_handle_use(io);
        if (ramie_unlikely(!try.watch))
            return -EBADF;
        try.seen = ramie_handle_edges(try.watch, direction);
        long result = attempt(&try, arg);
        ramie_handle_leave(try.watch);
        if (result != -EAGAIN)
            return result;
        if (try.last)
            return -ETIMEDOUT;
        if (ramie_unlikely(ramie_self()->waiter.target == &ramie_target_thread) && !try.lingered) {
            try.lingered = true;
            if (ramie_handle_linger(io, &try, direction))
                continue;
        }

        int error = ramie_handle_await(&try, direction);
        try.last = error == -ETIMEDOUT;
        if (error && !try.last)
            return error;
    }
}

/* A whole call that is one such operation. */
RAMIE_INLINE long ramie_handle_call(ramie_io io, ramie_direction direction,
                                    long (*attempt)(const ramie_try *, void *), void *arg,
                                    ramie_time deadline)
{
    int error = ramie_wait_enter(ramie_self(), deadline);
    return error ? error : ramie_handle_retry(io, direction, attempt, arg, deadline);
}

/* What a transfer returns when it ends with `error`, or with 0, after `done` bytes or datagrams. */
RAMIE_INLINE ssize_t ramie_progress_or(size_t done, long error)
{
    return done ? (ssize_t)done : error;
}
