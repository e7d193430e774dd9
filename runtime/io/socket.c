/* Making sockets, and the calls on them that never wait. */
#include "io/socket.h"

#include <netinet/tcp.h>

int ramie_socket_open(ramie_io *socket, const ramie_address *address, int type)
{
    int family = address->as.any.sa_family;
    ramie_handle_kind kind = type != SOCK_STREAM ? RAMIE_HANDLE_MESSAGE
                             : family == AF_UNIX ? RAMIE_HANDLE_STREAM
                                                 : RAMIE_HANDLE_TCP;
    long fd = ramie_syscall(socket, family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int error = ramie_handle_open(socket, fd, kind, false);
    /* Accepted connections inherit it. */
    if (!error && kind == RAMIE_HANDLE_TCP)
        ramie_socket_set_flag(*socket, IPPROTO_TCP, TCP_NODELAY, 1);
    return error;
}

ramie_time ramie_next_try(int64_t *pause, ramie_time deadline)
{
    if (*pause < 64 * RAMIE_MILLISECOND)
        *pause = *pause ? 2 * *pause : RAMIE_MILLISECOND;
    ramie_time next = ramie_after(*pause);
    return next < deadline ? next : deadline;
}

int ramie_shutdown(ramie_io socket, int how)
{
    return (int)ramie_handle_syscall(socket, shutdown, how);
}

int ramie_local_address(ramie_io socket, ramie_address *address)
{
    *address = (ramie_address){.size = sizeof address->as};
    return (int)ramie_handle_syscall(socket, getsockname, &address->as, &address->size);
}

int ramie_peer_address(ramie_io socket, ramie_address *address)
{
    *address = (ramie_address){.size = sizeof address->as};
    return (int)ramie_handle_syscall(socket, getpeername, &address->as, &address->size);
}

int ramie_set_option(ramie_io socket, int level, int name, const void *value, size_t size)
{
    if (size > INT_MAX)
        return -EINVAL;
    return (int)ramie_handle_syscall(socket, setsockopt, level, name, value, size);
}

int ramie_socket_set_flag(ramie_io socket, int level, int name, int value)
{
    return ramie_set_option(socket, level, name, &value, sizeof value);
}

int ramie_get_option(ramie_io socket, int level, int name, void *value, size_t size)
{
    socklen_t stored = size < INT_MAX ? (socklen_t)size : INT_MAX;
    int error = (int)ramie_handle_syscall(socket, getsockopt, level, name, value, &stored);
    return error ? error : (int)stored;
}
