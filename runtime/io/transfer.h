/* One read or write, as each kind of descriptor needs it made. */
#pragma once

#include "io/handle.h"

typedef struct ramie_transfer {
    ramie_direction direction;
    const struct iovec *parts;
    size_t count;
    size_t size;    /* of all the parts */
    int64_t offset; /* in a file, or -1 for its position */
} ramie_transfer;

/* preadv2() or pwritev2(). Without flags it makes the older calls, which emulators have too. */
static inline long ramie_transfer_syscall(int fd, const ramie_transfer *transfer, int flags)
{
    const struct iovec *parts = transfer->parts;
    size_t count = transfer->count;
    int64_t offset = transfer->offset;
    bool reading = transfer->direction == RAMIE_READING;
    if (flags) {
        long result = reading ? ramie_syscall(preadv2, fd, parts, count, offset, 0, flags)
                              : ramie_syscall(pwritev2, fd, parts, count, offset, 0, flags);
        return result == -ENOSYS ? -EOPNOTSUPP : result;
    }
    if (offset < 0)
        return reading ? ramie_syscall(readv, fd, parts, count)
                       : ramie_syscall(writev, fd, parts, count);
    return reading ? ramie_syscall(preadv, fd, parts, count, offset)
                   : ramie_syscall(pwritev, fd, parts, count, offset);
}

/* For pipes and devices; may return -EAGAIN. */
long ramie_pipe_transfer(ramie_watch *watch, const ramie_transfer *transfer);

/* For files, at once or not at all: -EAGAIN if it would have to wait for the device. */
long ramie_file_transfer_cached(ramie_watch *watch, const ramie_transfer *transfer);

/* For files; may wait for the offload pool. */
long ramie_file_transfer(const ramie_try *try, const ramie_transfer *transfer);

/* Only sockets and recent pipes take a flag against SIGPIPE, and sendfile() takes none. So such a
 * write is made with SIGPIPE blocked, and the signal is taken off the thread. No switch may come
 * between the two. */
typedef struct ramie_sigpipe_guard {
    bool was_blocked, was_pending;
} ramie_sigpipe_guard;

ramie_sigpipe_guard ramie_sigpipe_block(void);
/* `result` is that of a write of `size` bytes. */
void ramie_sigpipe_restore(ramie_sigpipe_guard guard, long result, size_t size);
