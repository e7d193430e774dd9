/* Files. ramie_read(), ramie_write() and ramie_close() work on them too.
 *
 * What the kernel has cached is opened and read on the spot, and so are short writes to a local
 * disk; the rest goes to the offload pool. A call that the pool has begun runs to its end, whatever
 * the deadline. */
#ifndef RAMIE_FILE_H
#define RAMIE_FILE_H

#include <ramie/io.h>

#include <fcntl.h>

RAMIE_BEGIN_DECLS

/* open(). It does not wait for the other end of a FIFO: a read does, and opening one for writing
 * while it has no reader returns -ENXIO. */
RAMIE_API int ramie_file_open(ramie_io *file, const char *path, int flags, mode_t mode,
                              ramie_time deadline);

/* ramie_read() and ramie_write() at an offset, leaving the file's position alone. */
RAMIE_API ssize_t ramie_file_read_at(ramie_io file, void *buffer, size_t size, int64_t offset,
                                     ramie_time deadline);
RAMIE_API ssize_t ramie_file_write_at(ramie_io file, const void *data, size_t size, int64_t offset,
                                      ramie_time deadline);

/* fsync(). */
RAMIE_API int ramie_file_sync(ramie_io file, ramie_time deadline);

/* Writes `size` bytes of the file, from `offset`, as ramie_write() would; fewer if the file ends.
 * Cached data goes to a socket without a copy. */
RAMIE_API ssize_t ramie_sendfile(ramie_io to, ramie_io file, int64_t offset, size_t size,
                                 ramie_time deadline);

RAMIE_END_DECLS

#endif
