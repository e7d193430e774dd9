/* Reading and writing sockets, pipes, files and terminals. */
#ifndef RAMIE_IO_H
#define RAMIE_IO_H

#include <ramie/select.h>

#include <sys/types.h>
#include <sys/uio.h>

RAMIE_BEGIN_DECLS

/* An open descriptor. Copy it freely: once any copy is closed, every call on any of them returns
 * -EBADF, also after the kernel has reused the number. So does a zeroed one.
 *
 * Any number of callers may use one at a time, though the bytes of two writers may interleave. No
 * call raises SIGPIPE. Descriptors that Ramie opens are closed on exec. Handles outlast
 * ramie_stop(). */
typedef struct ramie_io {
    uint64_t id; /* private */
} ramie_io;

/* A handle as the `void *` argument of a fiber, and back. It points at nothing. */
static inline void *ramie_io_to_argument(ramie_io io)
{
    return (void *)(uintptr_t)io.id;
}

static inline ramie_io ramie_io_from_argument(void *argument)
{
    ramie_io io = {(uintptr_t)argument};
    return io;
}

/* Waits for data and returns how many bytes it stored, from 1 to `size`; 0 at the end of the
 * stream. From a datagram socket it takes one datagram, cut to fit. */
RAMIE_API ssize_t ramie_read(ramie_io io, void *buffer, size_t size, ramie_time deadline);
RAMIE_API ssize_t ramie_readv(ramie_io io, const struct iovec *parts, size_t count,
                              ramie_time deadline);

/* Waits until all is written, and returns the size. If the deadline, cancellation or a failure
 * comes after some bytes it returns their count, and a write of the rest meets the error. To a
 * datagram socket it sends one datagram. */
RAMIE_API ssize_t ramie_write(ramie_io io, const void *data, size_t size, ramie_time deadline);
RAMIE_API ssize_t ramie_writev(ramie_io io, const struct iovec *parts, size_t count,
                               ramie_time deadline);

/* Waits until a read or accept (POLLIN) or a write (POLLOUT) would not have to wait, which
 * includes the end of the stream and errors. For libraries that do their own reading, such as
 * OpenSSL. Returns 0. As with poll(), make the call that follows with RAMIE_NOWAIT. */
RAMIE_API int ramie_wait_io(ramie_io io, int poll_event, ramie_time deadline);

/* ramie_wait_io() as a case of select. */
RAMIE_API ramie_case ramie_case_io(ramie_io io, int poll_event);

/* Closes the descriptor, and ends every wait on it with -EBADF. The handle is closed whatever the
 * result. It is not a point of cancellation. */
RAMIE_API int ramie_close(ramie_io io);

/* Makes a pipe. A write returns -EPIPE once the reader is closed. */
RAMIE_API int ramie_pipe(ramie_io *reader, ramie_io *writer);

/* Takes charge of any descriptor, such as STDIN_FILENO. Its flags are left alone, since other
 * processes may share them. Returns -EBADF, or -EBUSY if it already has a handle. */
RAMIE_API int ramie_adopt(ramie_io *io, int fd);

/* Closes the handle but not the descriptor, which it returns. One that Ramie opened is
 * non-blocking, unless it is an end of ramie_pipe() or of a child's pipe. */
RAMIE_API int ramie_disown(ramie_io io);

/* The descriptor, borrowed until the handle is closed. Do not close it yourself. */
RAMIE_API int ramie_io_fd(ramie_io io);

RAMIE_END_DECLS

#endif
