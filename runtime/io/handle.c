/* Opening and closing handles. handle.h has their invariant. */
#include "io/handle.h"

#include "sched/runtime.h"
#include "sys/clock.h"

#include <ramie/socket.h>

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

static_assert(sizeof(ramie_handle) <= sizeof((ramie_watch){}.handle), "a handle fits its watch");

#define LINGER_NS RAMIE_MILLISECOND

/* Above every descriptor that has had a handle. Relaxed: only the child of a fork acts on it. */
static _Atomic int descriptor_bound;

/* The users were threads that the child does not have. */
static void forget_users(void)
{
    for (int fd = ramie_load(&descriptor_bound, relaxed); fd-- > 0;) {
        ramie_watch *watch = ramie_watch_find(fd);
        if (watch && ramie_load(&ramie_handle_of(watch)->word, relaxed) & RAMIE_HANDLE_USERS)
            ramie_fetch_and(&ramie_handle_of(watch)->word, ~RAMIE_HANDLE_USERS, relaxed);
    }
}

static void note_descriptor(int fd)
{
    static ramie_lifetime_hooks hooks = {.forked = forget_users};
    for (int bound = ramie_load(&descriptor_bound, relaxed); bound <= fd;) {
        if (ramie_cas(&descriptor_bound, &bound, fd + 1, relaxed)) {
            if (!bound)
                ramie_runtime_add_hooks(&hooks);
            return;
        }
    }
}

/* Returns -EBUSY if the number has a handle, unless the kernel has just `issued` it. */
static int take_charge(ramie_io *io, int fd, ramie_handle_kind kind, bool may_block, bool issued)
{
    ramie_watch *watch;
    int error = ramie_watch_of(fd, &watch);
    if (error)
        return error;
    note_descriptor(fd);

    ramie_handle *handle = ramie_handle_of(watch);
    /* Acquire: pairs with the last user's ramie_handle_leave(). */
    uint64_t word = ramie_load(&handle->word, acquire);
    if (ramie_unlikely((uint32_t)word)) {
        if (!issued)
            return -EBUSY;
        ramie_watch_disown(watch); /* the program closed a descriptor that it had only borrowed */
    }

    ramie_spin_lock(&watch->lock);
    ramie_store(&handle->drained_at, ramie_load(&watch->edges[RAMIE_READING], relaxed), relaxed);
    ramie_bump(&watch->edges[RAMIE_READING], 1, relaxed);
    ramie_bump(&watch->edges[RAMIE_WRITING], 1, relaxed);
    ramie_spin_unlock(&watch->lock);
    ramie_watch_own(watch);
    ramie_store(&handle->kind, kind, relaxed);
    handle->may_block = may_block;
    ramie_store(&handle->writes, RAMIE_WRITES_UNTRIED, relaxed);
    ramie_store(&handle->congested_until, 0, relaxed);

    uint32_t generation = (uint32_t)(word >> 32) + 1;
    uint64_t tag = (uint64_t)(generation ? generation : 1) << 32;
    /* Release: pairs with ramie_handle_use(). */
    ramie_store(&handle->word, tag | RAMIE_HANDLE_OPEN, release);
    io->id = tag | (uint32_t)fd;
    return 0;
}

int ramie_handle_open(ramie_io *io, long fd, ramie_handle_kind kind, bool may_block)
{
    if (fd < 0)
        return (int)fd;
    int error = take_charge(io, (int)fd, kind, may_block, true);
    if (error)
        (void)ramie_syscall(close, fd);
    return error;
}

static int socket_property(int fd, int name)
{
    int value = 0;
    socklen_t size = sizeof value;
    (void)ramie_syscall(getsockopt, fd, SOL_SOCKET, name, &value, &size);
    return value;
}

int ramie_handle_classify(int fd)
{
    struct stat status = {};
    long error = ramie_syscall(fstat, fd, &status);
    if (error)
        return (int)error;
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode))
        return RAMIE_HANDLE_FILE;
    if (!S_ISSOCK(status.st_mode))
        return RAMIE_HANDLE_PIPE;
    if (socket_property(fd, SO_TYPE) != SOCK_STREAM)
        return RAMIE_HANDLE_MESSAGE;
    return socket_property(fd, SO_PROTOCOL) == IPPROTO_TCP ? RAMIE_HANDLE_TCP : RAMIE_HANDLE_STREAM;
}

int ramie_adopt(ramie_io *io, int fd)
{
    int kind = ramie_handle_classify(fd);
    return kind < 0 ? kind : take_charge(io, fd, (ramie_handle_kind)kind, true, false);
}

/* Takes an open handle to closing, with the caller as a user. Users that cannot block are in the
 * middle of one system call and are awaited, so that the caller is the last. With `alone`, others
 * that may block are -EBUSY. */
static int begin_closing(ramie_io io, bool alone, ramie_watch **closing)
{
    ramie_watch *watch = *closing = ramie_handle_use(io);
    if (!watch)
        return -EBADF;
    ramie_handle *handle = ramie_handle_of(watch);
    uint64_t word = ramie_load(&handle->word, relaxed);
    do {
        bool busy = alone && handle->may_block && (word & RAMIE_HANDLE_USERS) != RAMIE_HANDLE_USER;
        if (busy || !(word & RAMIE_HANDLE_OPEN)) {
            ramie_handle_leave(watch);
            return word & RAMIE_HANDLE_OPEN ? -EBUSY : -EBADF;
        }
    } while (!ramie_cas(&handle->word, &word, word & ~RAMIE_HANDLE_OPEN, relaxed));

    ramie_watch_disown(watch);
    for (unsigned turns = 0;
         !handle->may_block && (uint32_t)ramie_load(&handle->word, relaxed) != RAMIE_HANDLE_USER;)
        ramie_backoff(&turns);
    return 0;
}

int ramie_close(ramie_io io)
{
    ramie_watch *watch;
    int error = begin_closing(io, false, &watch);
    return error ? error : ramie_handle_leave(watch);
}

int ramie_disown(ramie_io io)
{
    ramie_watch *watch;
    int error = begin_closing(io, true, &watch);
    if (error)
        return error;
    /* As ramie_handle_leave(), without the close. */
    ramie_fetch_sub(&ramie_handle_of(watch)->word, RAMIE_HANDLE_USER, acq_rel);
    return watch->fd;
}

int ramie_io_fd(ramie_io io)
{
    ramie_watch *watch = ramie_handle_use(io);
    if (!watch)
        return -EBADF;
    ramie_handle_leave(watch);
    return watch->fd;
}

static bool ready_within(ramie_watch *watch, ramie_direction direction, int64_t ns)
{
    struct pollfd entry = {watch->fd, direction == RAMIE_READING ? POLLIN : POLLOUT, 0};
    struct timespec left = ramie_timespec_of(ns);
    long count;
    do
        count = ramie_syscall(ppoll, &entry, 1, &left, NULL, 0);
    while (count == -EINTR);
    return count != 0;
}

bool ramie_handle_ready(ramie_watch *watch, ramie_direction direction)
{
    return ready_within(watch, direction, 0);
}

/* Through the reactor, two threads must wake in turn. But the kernel knows nothing of a close or a
 * cancellation, so the thread asks it only for a moment. That keeps the file open, so the thread is
 * a user where a close awaits users. Elsewhere it would only make ramie_disown() fail. */
bool ramie_handle_linger(ramie_io io, const ramie_try *try, ramie_direction direction)
{
    int64_t left = try->deadline - ramie_clock();
    if (left <= 0)
        return false;
    if (!ramie_handle_use(io))
        return true;
    ramie_handle *handle = ramie_handle_of(try->watch);
    bool is_user = !handle->may_block;
    if (!is_user)
        ramie_handle_leave(try->watch);
    bool ready = ready_within(try->watch, direction, left < LINGER_NS ? left : LINGER_NS);
    if (ready && direction == RAMIE_READING)
        ramie_store(&handle->drained_at, try->seen - 1, relaxed);
    if (is_user)
        ramie_handle_leave(try->watch);
    return ready;
}

static int open_pair(ramie_io *first, ramie_io *second, const int fds[2], ramie_handle_kind kind)
{
    int error = ramie_handle_open(first, fds[0], kind, kind == RAMIE_HANDLE_PIPE);
    if (error)
        (void)ramie_syscall(close, fds[1]);
    else if ((error = ramie_handle_open(second, fds[1], kind, kind == RAMIE_HANDLE_PIPE)))
        ramie_close(*first);
    return error;
}

/* Without O_NONBLOCK, so that either end can be given to a child. */
int ramie_pipe(ramie_io *reader, ramie_io *writer)
{
    int fds[2] = {-1, -1};
    int error = (int)ramie_syscall(pipe2, fds, O_CLOEXEC);
    return error ? error : open_pair(reader, writer, fds, RAMIE_HANDLE_PIPE);
}

int ramie_socket_pair(ramie_io pair[2], int type)
{
    int fds[2] = {-1, -1};
    int error =
        (int)ramie_syscall(socketpair, AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds);
    return error ? error
                 : open_pair(&pair[0], &pair[1], fds,
                             type == SOCK_STREAM ? RAMIE_HANDLE_STREAM : RAMIE_HANDLE_MESSAGE);
}
