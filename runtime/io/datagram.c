/* Datagrams in batches, through recvmmsg() and sendmmsg(). */
#include "io/socket.h"

enum {
    BATCH = 64
};

typedef struct batch {
    ramie_datagram *datagrams;
    size_t count; /* at most BATCH */
} batch;

/* The headers are kept out of the callers' frames, which stay on the stack during a wait. */
__attribute__((noinline)) static long try_receive(const ramie_try *try, void *arg)
{
    const batch *room = arg;
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];
    for (size_t i = 0; i < room->count; i++) {
        ramie_datagram *datagram = &room->datagrams[i];
        parts[i] = (struct iovec){datagram->data, datagram->capacity};
        headers[i] = (struct mmsghdr){.msg_hdr = {.msg_name = &datagram->peer.as,
                                                  .msg_namelen = sizeof datagram->peer.as,
                                                  .msg_iov = &parts[i],
                                                  .msg_iovlen = 1}};
    }
    long count = ramie_syscall(recvmmsg, try->watch->fd, headers, room->count, MSG_DONTWAIT, NULL);
    for (size_t i = 0; i < room->count && (long)i < count; i++) {
        ramie_datagram *datagram = &room->datagrams[i];
        datagram->size = headers[i].msg_len;
        datagram->truncated = headers[i].msg_hdr.msg_flags & MSG_TRUNC;
        datagram->peer.size = headers[i].msg_hdr.msg_namelen;
        if (!datagram->peer.size)
            datagram->peer.as.any.sa_family = AF_UNSPEC;
    }
    return count;
}

int ramie_receive(ramie_io socket, ramie_datagram *datagrams, size_t count, ramie_time deadline)
{
    batch room = {datagrams, count < BATCH ? count : BATCH};
    return (int)ramie_handle_call(socket, RAMIE_READING, try_receive, &room, deadline);
}

/* In place of a result: the named Unix socket's queue is full. Room is announced only to senders
 * that are connected to it. */
#define RECEIVER_FULL LONG_MIN

__attribute__((noinline)) static long try_send(const ramie_try *try, void *arg)
{
    const batch *load = arg;
    struct mmsghdr headers[BATCH];
    struct iovec parts[BATCH];
    for (size_t i = 0; i < load->count; i++) {
        ramie_datagram *datagram = &load->datagrams[i];
        parts[i] = (struct iovec){datagram->data, datagram->size};
        headers[i] = (struct mmsghdr){
            .msg_hdr = {.msg_name = datagram->peer.size ? &datagram->peer.as : NULL,
                        .msg_namelen = datagram->peer.size,
                        .msg_iov = &parts[i],
                        .msg_iovlen = 1}};
    }
    long count =
        ramie_syscall(sendmmsg, try->watch->fd, headers, load->count, MSG_DONTWAIT | MSG_NOSIGNAL);
    const ramie_address *first = &load->datagrams->peer;
    return count == -EAGAIN && first->size && first->as.any.sa_family == AF_UNIX ? RECEIVER_FULL
                                                                                 : count;
}

int ramie_send(ramie_io socket, const ramie_datagram *datagrams, size_t count, ramie_time deadline)
{
    if (count > INT_MAX)
        return -EINVAL;
    size_t done = 0;
    for (int64_t pause = 0; done < count;) {
        batch load = {(ramie_datagram *)datagrams + done,
                      count - done < BATCH ? count - done : BATCH};
        long sent = ramie_handle_call(socket, RAMIE_WRITING, try_send, &load, deadline);
        if (sent == RECEIVER_FULL)
            sent = ramie_now() >= deadline ? -ETIMEDOUT
                                           : ramie_sleep_until(ramie_next_try(&pause, deadline));
        else
            pause = 0;
        if (sent < 0)
            return (int)ramie_progress_or(done, sent);
        done += (size_t)sent;
    }
    return (int)done;
}
