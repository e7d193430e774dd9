/* connect() and accept(). */
#include "auto/park.h"

#include <fcntl.h>
#include <sys/socket.h>

/* The flag is set only for the length of the system call. */
static long try_connect(const ramie_auto_call *call, const struct sockaddr *address, socklen_t size)
{
    long error = ramie_syscall(fcntl, call->fd, F_SETFL, call->flags | O_NONBLOCK);
    if (!error) {
        error = ramie_syscall(connect, call->fd, address, size);
        (void)ramie_syscall(fcntl, call->fd, F_SETFL, call->flags);
    }
    return error;
}

/* A second connect() collects the outcome, and leaves the socket in the state in which a blocking
 * one does. Reading SO_ERROR would leave it "connecting". */
static long connect_parked(int fd, const struct sockaddr *address, socklen_t size)
{
    ramie_auto_call call = {.fd = fd, .events = POLLOUT};
    if (!ramie_auto_may_wait(&call))
        return ramie_syscall(connect, fd, address, size);
    long first = try_connect(&call, address, size);
    for (long error = first;; error = try_connect(&call, address, size)) {
        /* Nothing signals room in the backlog of a Unix socket. */
        bool backlog_full = error == -EAGAIN && address->sa_family == AF_UNIX;
        if (!backlog_full && error != -EINPROGRESS && error != -EALREADY)
            return error;
        int events = backlog_full              ? ramie_auto_pause(&call)
                     : ramie_auto_ready(&call) ? 0
                                               : ramie_auto_await(&call);
        if (events < 0)
            return events == -EAGAIN ? first : events;
    }
}

RAMIE_INTERPOSED int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    if (!ramie_auto_parks())
        return RAMIE_NEXT(connect)(fd, addr, len);
    return (int)ramie_auto_result(connect_parked(fd, addr.__sockaddr__, len));
}

static long accept_parked(int fd, struct sockaddr *address, socklen_t *size, int flags)
{
    ramie_auto_call call = {.fd = fd, .events = POLLIN};
    bool waits = !(flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK)) && ramie_auto_may_wait(&call) &&
                 ramie_auto_socket_option(fd, SO_ACCEPTCONN) == 1;
    int error = waits ? ramie_auto_await_turn(&call) : 0;
    if (error)
        return error;
    long accepted = ramie_syscall(accept4, fd, address, size, flags);
    if (waits)
        ramie_auto_end_turn(&call);
    ramie_auto_give_way();
    return accepted;
}

RAMIE_INTERPOSED int accept4(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len, int flags)
{
    if (!ramie_auto_parks())
        return RAMIE_NEXT(accept4)(fd, addr, addr_len, flags);
    return (int)ramie_auto_result(accept_parked(fd, addr.__sockaddr__, addr_len, flags));
}

RAMIE_INTERPOSED int accept(int fd, __SOCKADDR_ARG addr, socklen_t *addr_len)
{
    return ramie_auto_parks() ? accept4(fd, addr, addr_len, 0)
                              : RAMIE_NEXT(accept)(fd, addr, addr_len);
}
