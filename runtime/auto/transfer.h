/* Reads and writes that park, and otherwise do as their blocking forms do. */
#pragma once

#include "auto/park.h"

#include <sys/socket.h>

/* Flags with which a call never waits, or has no form that does not. */
#define RAMIE_AUTO_RECEIVE_AS_IS (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB)
#define RAMIE_AUTO_SEND_AS_IS (MSG_DONTWAIT | MSG_FASTOPEN)

static inline size_t ramie_auto_size_of(const struct iovec *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    return size;
}

/* As recvmsg() for POLLIN, and as sendmsg(), which leaves `message` alone, for POLLOUT. With
 * `simple` it has one part and no control data, and the call is recvfrom() or sendto(). */
long ramie_auto_message(int fd, short direction, struct msghdr *message, int flags, bool simple);

/* As readv() or writev(), on any descriptor. */
long ramie_auto_transfer(int fd, short direction, const struct iovec *parts, size_t count);
