/* recvmmsg() and sendmmsg(). As in the kernel, an error after the first message ends the batch. */
#include "auto/transfer.h"

#include <sys/uio.h>

static long move_one(int fd, short direction, struct mmsghdr *message, int flags)
{
    long moved = ramie_auto_message(fd, direction, &message->msg_hdr, flags, false);
    if (moved < 0)
        return moved;
    message->msg_len = (unsigned)moved;
    return 1;
}

/* As in the kernel, the timeout is looked at only after a message has come. */
static long receive_many(int fd, struct mmsghdr *messages, unsigned count, int flags,
                         struct timespec *timeout)
{
    ramie_time deadline = timeout ? ramie_after(ramie_auto_duration(timeout)) : RAMIE_FOREVER;
    int each = flags & ~MSG_WAITFORONE;
    long done = 0, got = 0;
    while (done < count) {
        bool waits = !done || !(flags & MSG_WAITFORONE);
        got = waits && (timeout || flags & MSG_WAITALL)
                  ? -EAGAIN
                  : ramie_syscall(recvmmsg, fd, messages + done, timeout ? 1 : count - done,
                                  each | MSG_DONTWAIT, NULL);
        if (got == -EAGAIN && waits)
            got = move_one(fd, POLLIN, messages + done, each);
        if (got < 0)
            break;
        done += got;
        if (timeout && !ramie_time_of(*timeout = ramie_auto_time_left(deadline)))
            break;
    }
    ramie_auto_give_way();
    return done ? done : got;
}

RAMIE_INTERPOSED int recvmmsg(int fd, struct mmsghdr *vmessages, unsigned vlen, int flags,
                              struct timespec *tmo)
{
    if (flags & RAMIE_AUTO_RECEIVE_AS_IS || !ramie_auto_parks() || !vmessages || !vlen ||
        (tmo && ramie_auto_duration(tmo) < 0))
        return RAMIE_NEXT(recvmmsg)(fd, vmessages, vlen, flags, tmo);
    return (int)ramie_auto_result(receive_many(fd, vmessages, vlen, flags, tmo));
}

/* On a stream a non-blocking batch could end in the middle of a message, so each goes by itself. */
static long send_many(int fd, struct mmsghdr *messages, unsigned count, int flags)
{
    bool batches = ramie_auto_socket_option(fd, SO_TYPE) != SOCK_STREAM;
    long done = 0, sent = 0;
    while (done < count) {
        struct mmsghdr *next = messages + done;
        sent = batches ? ramie_syscall(sendmmsg, fd, next, count - done, flags | MSG_DONTWAIT)
                       : -EAGAIN;
        if (sent == -EAGAIN)
            sent = move_one(fd, POLLOUT, next, flags);
        if (sent < 0)
            break;
        done += sent;
        if (next->msg_len < ramie_auto_size_of(next->msg_hdr.msg_iov, next->msg_hdr.msg_iovlen))
            break;
    }
    ramie_auto_give_way();
    return done ? done : sent;
}

RAMIE_INTERPOSED int sendmmsg(int fd, struct mmsghdr *vmessages, unsigned vlen, int flags)
{
    if (flags & RAMIE_AUTO_SEND_AS_IS || !ramie_auto_parks() || !vmessages || !vlen)
        return RAMIE_NEXT(sendmmsg)(fd, vmessages, vlen, flags);
    return (int)ramie_auto_result(
        send_many(fd, vmessages, vlen < UIO_MAXIOV ? vlen : UIO_MAXIOV, flags));
}
