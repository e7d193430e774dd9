/* Binding, listening and accepting. */
#include "io/socket.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

/* Removes the file of a Unix socket to which nothing is bound. The probe is a datagram socket,
 * whose connect a live server never notices. */
static bool remove_stale_file(const ramie_address *address)
{
    const char *path = address->as.local.sun_path;
    struct stat status = {};
    ramie_io probe;
    if (address->as.any.sa_family != AF_UNIX ||
        ramie_syscall(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) ||
        !S_ISSOCK(status.st_mode) || ramie_socket_open(&probe, address, SOCK_DGRAM))
        return false;
    bool stale = ramie_handle_syscall(probe, connect, &address->as, address->size) == -ECONNREFUSED;
    ramie_close(probe);
    return stale && !ramie_syscall(unlinkat, AT_FDCWD, path, 0);
}

static int bind_socket(ramie_io socket, const ramie_address *address, int type,
                       ramie_bind_options options)
{
    /* For TCP this only lets a server restart at once. For UDP it would share the port. */
    if (type == SOCK_STREAM)
        ramie_socket_set_flag(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    if (address->as.any.sa_family == AF_INET6)
        ramie_socket_set_flag(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    long error =
        options.reuse_port ? ramie_socket_set_flag(socket, SOL_SOCKET, SO_REUSEPORT, 1) : 0;
    if (!error)
        error = ramie_handle_syscall(socket, bind, &address->as, address->size);
    if (error == -EADDRINUSE && remove_stale_file(address))
        error = ramie_handle_syscall(socket, bind, &address->as, address->size);
    if (!error && type == SOCK_STREAM)
        error = ramie_handle_syscall(socket, listen, options.backlog ? options.backlog : INT_MAX);
    return (int)error;
}

static int bind_first(ramie_io *bound, const char *text, int type,
                      const ramie_bind_options *options)
{
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    int count = ramie_resolve(text, addresses, RAMIE_MAX_ADDRESSES, RAMIE_FOREVER);
    int error = count;
    for (int i = 0; i < count; i++) {
        ramie_io socket;
        if (!(error = ramie_socket_open(&socket, &addresses[i], type))) {
            error = bind_socket(socket, &addresses[i], type,
                                options ? *options : (ramie_bind_options){});
            if (error)
                ramie_close(socket);
            else
                *bound = socket;
        }
        /* A port in use is final: on the name's next address, two servers would share it. */
        if (error != -EAFNOSUPPORT && error != -EADDRNOTAVAIL)
            break;
    }
    return error;
}

int ramie_listen(ramie_io *listener, const char *address, const ramie_bind_options *options)
{
    return bind_first(listener, address, SOCK_STREAM, options);
}

int ramie_datagram_bind(ramie_io *socket, const char *address, const ramie_bind_options *options)
{
    return bind_first(socket, address, SOCK_DGRAM, options);
}

/* Linux reports a new connection's own trouble as an error of accept(). */
static bool concerns_only_the_newcomer(long error)
{
    return error == -ECONNABORTED || error == -EINTR || error == -EPROTO || error == -ENETDOWN ||
           error == -ENETUNREACH || error == -EHOSTDOWN || error == -EHOSTUNREACH ||
           error == -ENONET || error == -ENOPROTOOPT;
}

typedef struct accepting {
    ramie_io *connection;
    ramie_case closed; /* since the latest try: a listener never becomes writable */
} accepting;

static long try_accept(const ramie_try *try, void *arg)
{
    accepting *call = arg;
    ramie_handle_kind kind = ramie_handle_kind_of(try->watch);
    bool adopted = ramie_handle_of(try->watch)->may_block;
    if (kind > RAMIE_HANDLE_MESSAGE)
        return -ENOTSOCK;
    call->closed =
        ramie_watch_case(try->watch, RAMIE_WRITING, ramie_handle_edges(try->watch, RAMIE_WRITING));
    long fd;
    do {
        if (adopted && !ramie_handle_ready(try->watch, RAMIE_READING))
            return -EAGAIN;
        fd = ramie_syscall(accept4, try->watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    } while (concerns_only_the_newcomer(fd));
    int error = ramie_handle_open(call->connection, fd, kind, false);
    if (!error && adopted && kind == RAMIE_HANDLE_TCP)
        ramie_socket_set_flag(*call->connection, IPPROTO_TCP, TCP_NODELAY, 1);
    return error;
}

int ramie_accept(ramie_io listener, ramie_io *connection, ramie_time deadline)
{
    accepting call = {.connection = connection};
    for (int64_t pause = 0;;) {
        int error = (int)ramie_handle_call(listener, RAMIE_READING, try_accept, &call, deadline);
        bool lacking =
            error == -EMFILE || error == -ENFILE || error == -ENOBUFS || error == -ENOMEM;
        if (!lacking || ramie_now() >= deadline)
            return error;
        ramie_time next = ramie_next_try(&pause, deadline);
        error = ramie_wait_case(&call.closed, next, RAMIE_WAIT_CANCELLABLE);
        /* The same lack may keep the reactor from watching. */
        if (error && error != -EBADF && error != -ETIMEDOUT)
            ramie_sleep_until(next);
    }
}
