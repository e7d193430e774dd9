/* A buffer in each direction over a ramie_io. */
#ifndef RAMIE_STREAM_H
#define RAMIE_STREAM_H

#include <ramie/io.h>

RAMIE_BEGIN_DECLS

#define RAMIE_DEFAULT_STREAM_LIMIT ((size_t)1 << 20)
#define RAMIE_MAX_DELIMITER 16

/* Ready once `io` is set and the rest zeroed: `ramie_stream stream = {.io = connection};`. One
 * caller may read while one other writes. */
typedef struct ramie_stream {
    ramie_io io;
    /* The longest line, record or count that a read accepts; zero means the default. It may be
     * changed between reads. Memory grows only as data arrives. */
    size_t limit;

    /* The rest is private. */
    struct ramie_stream_buffer {
        char *bytes;
        size_t start, end, capacity;
    } input, output;
    size_t searched, delimiter_size;
    char delimiter[RAMIE_MAX_DELIMITER];
} ramie_stream;

/* These four point `*data` into the buffer, where it stays until the next read, and return its
 * size. Besides the errors of ramie_read() they return -EMSGSIZE past the limit, and -ENODATA if
 * the stream ends first. After any error, all that has arrived is still in the buffer. */

/* Takes a line, ends it with a zero byte in place of its "\n" or "\r\n", and leaves that out of the
 * size. The last line needs no line end; where it must have one, use the next call. */
RAMIE_API ssize_t ramie_stream_read_line(ramie_stream *stream, char **data, ramie_time deadline);

/* The same for a record that ends in `delimiter`, of 1 to RAMIE_MAX_DELIMITER bytes. */
RAMIE_API ssize_t ramie_stream_read_until(ramie_stream *stream, char **data, const void *delimiter,
                                          size_t delimiter_size, ramie_time deadline);

/* Takes exactly `size` bytes. They have no alignment. */
RAMIE_API ssize_t ramie_stream_read_exact(ramie_stream *stream, char **data, size_t size,
                                          ramie_time deadline);

/* Waits until at least `size` bytes are buffered, shows all that are, and takes none. */
RAMIE_API ssize_t ramie_stream_peek(ramie_stream *stream, char **data, size_t size,
                                    ramie_time deadline);

/* As ramie_read(), beginning with what is buffered. */
RAMIE_API ssize_t ramie_stream_read(ramie_stream *stream, void *buffer, size_t size,
                                    ramie_time deadline);

/* The bytes that have arrived and have not been taken. */
RAMIE_API size_t ramie_stream_buffered(const ramie_stream *stream);

/* As ramie_write(), but small writes collect in the buffer until it is full or flushed. A read
 * does not flush it. */
RAMIE_API ssize_t ramie_stream_write(ramie_stream *stream, const void *data, size_t size,
                                     ramie_time deadline);

/* Adds formatted text to the buffer, and returns its size. It waits only to flush what came before,
 * for room. The text is added whole, however long it is, and after an error not at all. */
RAMIE_API __attribute__((format(printf, 3, 4))) ssize_t ramie_stream_printf(ramie_stream *stream,
                                                                            ramie_time deadline,
                                                                            const char *format,
                                                                            ...);

/* Returns 0 once the buffer is written. After an error, what was not written is still in it. */
RAMIE_API int ramie_stream_flush(ramie_stream *stream, ramie_time deadline);

/* Frees both buffers and whatever is in them, so flush first. `io` stays open, and the stream can
 * be used again. */
RAMIE_API void ramie_stream_release(ramie_stream *stream);

RAMIE_END_DECLS

#endif
