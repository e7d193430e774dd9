/* Reads and writes. Sockets are served here, and never depend on the descriptor's flags. */
#include "io/transfer.h"

#include <ramie/file.h>

#include <limits.h>
#include <sys/socket.h>

RAMIE_INLINE long socket_transfer(int fd, const ramie_transfer *transfer)
{
    bool reading = transfer->direction == RAMIE_READING;
    int flags = reading ? MSG_DONTWAIT : MSG_DONTWAIT | MSG_NOSIGNAL;
    if (transfer->count == 1) {
        void *bytes = transfer->parts->iov_base;
        return reading ? ramie_syscall(recvfrom, fd, bytes, transfer->size, flags, NULL, NULL)
                       : ramie_syscall(sendto, fd, bytes, transfer->size, flags, NULL, 0);
    }
    struct msghdr message = {.msg_iov = (struct iovec *)transfer->parts,
                             .msg_iovlen = transfer->count};
    return reading ? ramie_syscall(recvmsg, fd, &message, flags)
                   : ramie_syscall(sendmsg, fd, &message, flags);
}

RAMIE_INLINE long try_transfer(const ramie_try *try, const ramie_transfer *transfer)
{
    ramie_handle_kind kind = ramie_handle_kind_of(try->watch);
    if (ramie_unlikely(kind >= RAMIE_HANDLE_FILE))
        return ramie_file_transfer(try, transfer);
    if (ramie_unlikely(transfer->offset >= 0))
        return -ESPIPE;
    if (ramie_unlikely(!transfer->size) && kind != RAMIE_HANDLE_MESSAGE)
        return 0;
    return ramie_likely(kind <= RAMIE_HANDLE_MESSAGE) ? socket_transfer(try->watch->fd, transfer)
                                                      : ramie_pipe_transfer(try->watch, transfer);
}

RAMIE_INLINE long try_read(const ramie_try *try, void *arg)
{
    const ramie_transfer *transfer = arg;
    if (ramie_handle_drained(try->watch, try->seen) && !try->last && transfer->size &&
        transfer->offset < 0)
        return -EAGAIN;
    long result = try_transfer(try, transfer);
    /* Only plain TCP promises that a short read leaves nothing: a Unix socket also stops at passed
     * descriptors, a terminal at each line, and an adopted socket may carry kernel TLS records. */
    ramie_handle *handle = ramie_handle_of(try->watch);
    if (result == -EAGAIN || (result > 0 && (size_t)result < transfer->size && !handle->may_block &&
                              ramie_handle_kind_of(try->watch) == RAMIE_HANDLE_TCP))
        ramie_store(&handle->drained_at, try->seen, relaxed);
    return result;
}

RAMIE_INLINE long try_write(const ramie_try *try, void *transfer)
{
    return try_transfer(try, transfer);
}

/* The most that Linux moves in one call. */
#define LARGEST_TRANSFER ((size_t)0x7FFFF000)

RAMIE_INLINE ssize_t read_bytes(ramie_io io, void *buffer, size_t size, int64_t offset,
                                ramie_time deadline)
{
    struct iovec part = {buffer, size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER};
    ramie_transfer transfer = {RAMIE_READING, &part, 1, part.iov_len, offset};
    return ramie_handle_call(io, RAMIE_READING, try_read, &transfer, deadline);
}

RAMIE_INLINE ssize_t write_bytes(ramie_io io, const char *data, size_t size, int64_t offset,
                                 ramie_time deadline)
{
    if (ramie_unlikely(size > SSIZE_MAX))
        return -EINVAL;
    size_t done = 0;
    long result;
    do {
        struct iovec part = {(void *)((uintptr_t)data + done), size - done};
        ramie_transfer transfer = {RAMIE_WRITING, &part, 1, part.iov_len,
                                   offset < 0 ? -1 : offset + (int64_t)done};
        result = ramie_handle_call(io, RAMIE_WRITING, try_write, &transfer, deadline);
    } while (result > 0 && (done += (size_t)result) < size);
    return ramie_progress_or(done, result);
}

ssize_t ramie_read(ramie_io io, void *buffer, size_t size, ramie_time deadline)
{
    return read_bytes(io, buffer, size, -1, deadline);
}

ssize_t ramie_write(ramie_io io, const void *data, size_t size, ramie_time deadline)
{
    return write_bytes(io, data, size, -1, deadline);
}

ssize_t ramie_file_read_at(ramie_io file, void *buffer, size_t size, int64_t offset,
                           ramie_time deadline)
{
    return offset < 0 ? -EINVAL : read_bytes(file, buffer, size, offset, deadline);
}

ssize_t ramie_file_write_at(ramie_io file, const void *data, size_t size, int64_t offset,
                            ramie_time deadline)
{
    return offset < 0 ? -EINVAL : write_bytes(file, data, size, offset, deadline);
}

/* As many parts as one call takes, from the first that is not empty. False if they overflow. */
static bool next_window(ramie_transfer *transfer, const struct iovec *parts, size_t count)
{
    for (; count && !parts->iov_len; count--)
        parts++;
    transfer->parts = parts;
    transfer->count = count < IOV_MAX ? count : IOV_MAX;
    transfer->size = 0;
    for (size_t i = 0; i < transfer->count; i++) {
        if (parts[i].iov_len > SSIZE_MAX - transfer->size)
            return false;
        transfer->size += parts[i].iov_len;
    }
    return true;
}

ssize_t ramie_readv(ramie_io io, const struct iovec *parts, size_t count, ramie_time deadline)
{
    ramie_transfer transfer = {.direction = RAMIE_READING, .offset = -1};
    if (!next_window(&transfer, parts, count))
        return -EINVAL;
    return ramie_handle_call(io, RAMIE_READING, try_read, &transfer, deadline);
}

typedef struct gathered {
    ramie_transfer window;
    size_t parts_left; /* from the window's first */
} gathered;

static long try_gathered_write(const ramie_try *try, void *arg)
{
    const gathered *write = arg;
    if (write->parts_left > IOV_MAX && ramie_handle_kind_of(try->watch) == RAMIE_HANDLE_MESSAGE)
        return -EMSGSIZE;
    return try_transfer(try, &write->window);
}

ssize_t ramie_writev(ramie_io io, const struct iovec *parts, size_t count, ramie_time deadline)
{
    gathered write = {.window = {.direction = RAMIE_WRITING, .offset = -1}};
    size_t done = 0;
    do {
        if (!next_window(&write.window, parts, count))
            return ramie_progress_or(done, -EINVAL);
        if (write.window.parts != parts) {
            count -= (size_t)(write.window.parts - parts);
            parts = write.window.parts;
        }
        write.parts_left = count;
        long result = ramie_handle_call(io, RAMIE_WRITING, try_gathered_write, &write, deadline);
        if (result <= 0)
            return ramie_progress_or(done, result);
        size_t written = (size_t)result;
        done += written;
        for (; count && written >= parts->iov_len; count--)
            written -= parts++->iov_len;
        if (written) {
            /* The caller's array cannot be changed, so the rest of this part goes by itself. */
            size_t rest = parts->iov_len - written;
            result = ramie_write(io, (const char *)parts->iov_base + written, rest, deadline);
            done += result > 0 ? (size_t)result : 0;
            if (result != (long)rest)
                break;
            parts++;
            count--;
        }
    } while (count);
    return (ssize_t)done;
}
