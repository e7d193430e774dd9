/* The read, write, receive and send families. Arguments that the kernel would refuse go to it. */
#include "auto/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

/* Kept out of line, so that a call that passes through sets up no frame. */
#define PARKING static __attribute__((noinline))

PARKING ssize_t move_buffer(int fd, short direction, void *buffer, size_t size)
{
    return ramie_auto_result(ramie_auto_transfer(fd, direction, &(struct iovec){buffer, size}, 1));
}

RAMIE_INTERPOSED ssize_t read(int fd, void *buf, size_t nbytes)
{
    return ramie_auto_parks() ? move_buffer(fd, POLLIN, buf, nbytes)
                              : RAMIE_NEXT(read)(fd, buf, nbytes);
}

RAMIE_INTERPOSED ssize_t write(int fd, const void *buf, size_t n)
{
    return ramie_auto_parks() ? move_buffer(fd, POLLOUT, (void *)buf, n)
                              : RAMIE_NEXT(write)(fd, buf, n);
}

RAMIE_INTERPOSED int eventfd_read(int fd, eventfd_t *value)
{
    return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

RAMIE_INTERPOSED int eventfd_write(int fd, eventfd_t value)
{
    return write(fd, &value, sizeof value) == sizeof value ? 0 : -1;
}

static bool parks_with(const struct iovec *parts, int count)
{
    return ramie_auto_parks() && parts && count > 0 && count <= IOV_MAX;
}

RAMIE_INTERPOSED ssize_t readv(int fd, const struct iovec *iovec, int count)
{
    if (!parks_with(iovec, count))
        return RAMIE_NEXT(readv)(fd, iovec, count);
    return ramie_auto_result(ramie_auto_transfer(fd, POLLIN, iovec, (size_t)count));
}

RAMIE_INTERPOSED ssize_t writev(int fd, const struct iovec *iovec, int count)
{
    if (!parks_with(iovec, count))
        return RAMIE_NEXT(writev)(fd, iovec, count);
    return ramie_auto_result(ramie_auto_transfer(fd, POLLOUT, iovec, (size_t)count));
}

/* With an offset, these and pread() are for files, which never park. */
#define AT_OFFSET(name, plain)                                                                     \
    RAMIE_INTERPOSED ssize_t name(int fd, const struct iovec *iovec, int count, off_t offset,      \
                                  int flags)                                                       \
    {                                                                                              \
        if (offset == -1 && !flags && parks_with(iovec, count))                                    \
            return plain(fd, iovec, count);                                                        \
        return RAMIE_NEXT(name)(fd, iovec, count, offset, flags);                                  \
    }

AT_OFFSET(preadv2, readv)
AT_OFFSET(preadv64v2, readv)
AT_OFFSET(pwritev2, writev)
AT_OFFSET(pwritev64v2, writev)

PARKING ssize_t receive_from(int fd, void *buffer, size_t size, int flags, void *address,
                             socklen_t *address_size)
{
    struct msghdr message = {.msg_name = address,
                             .msg_namelen = address ? *address_size : 0,
                             .msg_iov = &(struct iovec){buffer, size},
                             .msg_iovlen = 1};
    ssize_t received = ramie_auto_result(ramie_auto_message(fd, POLLIN, &message, flags, true));
    if (received >= 0 && address)
        *address_size = message.msg_namelen;
    return received;
}

PARKING ssize_t send_to(int fd, const void *buffer, size_t size, int flags, const void *address,
                        socklen_t address_size)
{
    struct msghdr message = {.msg_name = (void *)address,
                             .msg_namelen = address_size,
                             .msg_iov = &(struct iovec){(void *)buffer, size},
                             .msg_iovlen = 1};
    return ramie_auto_result(ramie_auto_message(fd, POLLOUT, &message, flags, true));
}

RAMIE_INLINE bool receive_parks(int flags)
{
    return !(flags & RAMIE_AUTO_RECEIVE_AS_IS) && ramie_auto_parks();
}

RAMIE_INLINE bool send_parks(int flags)
{
    return !(flags & RAMIE_AUTO_SEND_AS_IS) && ramie_auto_parks();
}

RAMIE_INTERPOSED ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    return receive_parks(flags) ? receive_from(fd, buf, n, flags, NULL, NULL)
                                : RAMIE_NEXT(recv)(fd, buf, n, flags);
}

RAMIE_INTERPOSED ssize_t recvfrom(int fd, void *buf, size_t n, int flags, __SOCKADDR_ARG addr,
                                  socklen_t *addr_len)
{
    if (!receive_parks(flags) || (addr.__sockaddr__ && !addr_len))
        return RAMIE_NEXT(recvfrom)(fd, buf, n, flags, addr, addr_len);
    return receive_from(fd, buf, n, flags, addr.__sockaddr__, addr_len);
}

RAMIE_INTERPOSED ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    if (!receive_parks(flags) || !message)
        return RAMIE_NEXT(recvmsg)(fd, message, flags);
    return ramie_auto_result(ramie_auto_message(fd, POLLIN, message, flags, false));
}

RAMIE_INTERPOSED ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    return send_parks(flags) ? send_to(fd, buf, n, flags, NULL, 0)
                             : RAMIE_NEXT(send)(fd, buf, n, flags);
}

RAMIE_INTERPOSED ssize_t sendto(int fd, const void *buf, size_t n, int flags,
                                __CONST_SOCKADDR_ARG addr, socklen_t addr_len)
{
    return send_parks(flags) ? send_to(fd, buf, n, flags, addr.__sockaddr__, addr_len)
                             : RAMIE_NEXT(sendto)(fd, buf, n, flags, addr, addr_len);
}

RAMIE_INTERPOSED ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (!send_parks(flags) || !message)
        return RAMIE_NEXT(sendmsg)(fd, message, flags);
    return ramie_auto_result(
        ramie_auto_message(fd, POLLOUT, (struct msghdr *)message, flags, false));
}

/* It has no non-blocking form, and may block once the first bytes have gone. */
static long send_file(int to, int from, off_t *offset, size_t count)
{
    ramie_auto_call call = {.fd = to, .events = POLLOUT};
    int error = count && ramie_auto_may_wait(&call) && (call.flags & O_ACCMODE) != O_RDONLY
                    ? ramie_auto_await_turn(&call)
                    : 0;
    return error ? error : ramie_syscall(sendfile, to, from, offset, count);
}

#define SEND_FILE(name)                                                                            \
    RAMIE_INTERPOSED ssize_t name(int out_fd, int in_fd, off_t *offset, size_t count)              \
    {                                                                                              \
        if (!ramie_auto_parks())                                                                   \
            return RAMIE_NEXT(name)(out_fd, in_fd, offset, count);                                 \
        return ramie_auto_result(send_file(out_fd, in_fd, offset, count));                         \
    }

SEND_FILE(sendfile)
SEND_FILE(sendfile64)
