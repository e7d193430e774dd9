/* The buffered stream. Bytes leave the input buffer only when a read succeeds, and each byte is
 * searched and moved a bounded number of times, however slowly a record arrives. */
#include "io/handle.h"
#include "sys/memory.h"

#include <ramie/stream.h>

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FIRST_INPUT ((size_t)4 << 10)
#define BUSY_INPUT ((size_t)64 << 10) /* grown to while reads keep filling the buffer */
#define OUTPUT ((size_t)14 << 10)     /* the largest size that jemalloc serves from slabs */

typedef struct ramie_stream_buffer backlog;

static size_t length_of(const backlog *held)
{
    return held->end - held->start;
}

static size_t limit_of(const ramie_stream *stream)
{
    return stream->limit ? stream->limit : RAMIE_DEFAULT_STREAM_LIMIT;
}

static void compact(backlog *held)
{
    memmove(held->bytes, held->bytes + held->start, length_of(held));
    held->end -= held->start;
    held->start = 0;
}

/* Reads more. Returns 0, -ENODATA at the end, or an error. One byte is always left spare, for the
 * terminator of a last line. */
static int fill(ramie_stream *stream, ramie_time deadline)
{
    backlog *input = &stream->input;
    bool was_full = input->end + 1 >= input->capacity;
    if (input->start && input->start >= length_of(input))
        compact(input);
    if (input->end + 1 >= input->capacity || (was_full && input->capacity < BUSY_INPUT)) {
        size_t capacity = input->capacity ? 2 * input->capacity : FIRST_INPUT;
        char *bytes = input->bytes ? ramie_realloc(input->bytes, capacity) : ramie_alloc(capacity);
        if (!bytes)
            return -ENOMEM;
        input->bytes = bytes;
        input->capacity = capacity;
    }
    ssize_t count = ramie_read(stream->io, input->bytes + input->end,
                               input->capacity - input->end - 1, deadline);
    if (count <= 0)
        return count ? (int)count : -ENODATA;
    input->end += (size_t)count;
    return 0;
}

static char *front(const ramie_stream *stream)
{
    return stream->input.bytes ? stream->input.bytes + stream->input.start : "";
}

static char *take(ramie_stream *stream, size_t size)
{
    char *data = front(stream);
    stream->input.start += size;
    stream->searched = 0;
    return data;
}

/* Returns the size of the record before the delimiter, and takes nothing. */
static ssize_t find(ramie_stream *stream, const char *delimiter, size_t delimiter_size,
                    size_t limit, ramie_time deadline)
{
    int error = ramie_wait_enter(ramie_self(), deadline);
    if (stream->searched && (stream->delimiter_size != delimiter_size ||
                             memcmp(stream->delimiter, delimiter, delimiter_size) != 0))
        stream->searched = 0;
    for (; !error; error = fill(stream, deadline)) {
        size_t length = length_of(&stream->input);
        if (length < delimiter_size)
            continue;
        const char *data = front(stream);
        const char *found =
            memmem(data + stream->searched, length - stream->searched, delimiter, delimiter_size);
        if (found)
            return (size_t)(found - data) > limit ? -EMSGSIZE : found - data;
        stream->searched = length - delimiter_size + 1;
        stream->delimiter_size = delimiter_size;
        memcpy(stream->delimiter, delimiter, delimiter_size);
        if (stream->searched > limit)
            return -EMSGSIZE;
    }
    return error;
}

ssize_t ramie_stream_read_until(ramie_stream *stream, char **data, const void *delimiter,
                                size_t delimiter_size, ramie_time deadline)
{
    if (!delimiter_size || delimiter_size > RAMIE_MAX_DELIMITER)
        return -EINVAL;
    ssize_t size = find(stream, delimiter, delimiter_size, limit_of(stream), deadline);
    if (size >= 0) {
        *data = take(stream, (size_t)size + delimiter_size);
        (*data)[size] = '\0';
    }
    return size;
}

ssize_t ramie_stream_read_line(ramie_stream *stream, char **data, ramie_time deadline)
{
    size_t limit = limit_of(stream);
    ssize_t found = find(stream, "\n", 1, limit + (limit < SIZE_MAX), deadline); /* and a '\r' */
    bool unended = found == -ENODATA && length_of(&stream->input);
    if (found < 0 && !unended)
        return found;
    size_t whole = unended ? length_of(&stream->input) : (size_t)found + 1;
    size_t size = unended ? whole : (size_t)found;
    if (!unended && size && front(stream)[size - 1] == '\r')
        size--;
    if (size > limit)
        return -EMSGSIZE;
    *data = take(stream, whole);
    (*data)[size] = '\0';
    return (ssize_t)size;
}

ssize_t ramie_stream_peek(ramie_stream *stream, char **data, size_t size, ramie_time deadline)
{
    int error = size > limit_of(stream) ? -EMSGSIZE : ramie_wait_enter(ramie_self(), deadline);
    while (!error && length_of(&stream->input) < size)
        error = fill(stream, deadline);
    if (error)
        return error;
    *data = front(stream);
    return (ssize_t)length_of(&stream->input);
}

ssize_t ramie_stream_read_exact(ramie_stream *stream, char **data, size_t size, ramie_time deadline)
{
    ssize_t result = ramie_stream_peek(stream, data, size, deadline);
    if (result < 0)
        return result;
    take(stream, size);
    return (ssize_t)size;
}

ssize_t ramie_stream_read(ramie_stream *stream, void *buffer, size_t size, ramie_time deadline)
{
    if (!length_of(&stream->input) && (size >= FIRST_INPUT || !size))
        return ramie_read(stream->io, buffer, size, deadline);
    char *data;
    ssize_t length = ramie_stream_peek(stream, &data, 1, deadline);
    if (length < 0)
        return length == -ENODATA ? 0 : length;
    size = size < (size_t)length ? size : (size_t)length;
    memcpy(buffer, take(stream, size), size);
    return (ssize_t)size;
}

size_t ramie_stream_buffered(const ramie_stream *stream)
{
    return length_of(&stream->input);
}

int ramie_stream_flush(ramie_stream *stream, ramie_time deadline)
{
    backlog *output = &stream->output;
    while (length_of(output)) {
        ssize_t count =
            ramie_write(stream->io, output->bytes + output->start, length_of(output), deadline);
        if (count <= 0)
            return count ? (int)count : -EIO;
        output->start += (size_t)count;
    }
    output->start = output->end = 0;
    return 0;
}

/* The buffer must be empty if it is smaller than `capacity`. */
static int reserve_output(backlog *output, size_t capacity)
{
    if (output->capacity >= capacity)
        return 0;
    char *bytes = ramie_alloc(capacity);
    if (!bytes)
        return -ENOMEM;
    ramie_free(output->bytes, output->capacity);
    *output = (backlog){.bytes = bytes, .capacity = capacity};
    return 0;
}

ssize_t ramie_stream_write(ramie_stream *stream, const void *data, size_t size, ramie_time deadline)
{
    backlog *output = &stream->output;
    int error = ramie_wait_enter(ramie_self(), deadline);
    if (!error && (size >= OUTPUT || size > output->capacity - output->end))
        error = ramie_stream_flush(stream, deadline);
    if (error || !size)
        return error;
    if (size >= OUTPUT)
        return ramie_write(stream->io, data, size, deadline);
    if ((error = reserve_output(output, OUTPUT)))
        return error;
    memcpy(output->bytes + output->end, data, size);
    output->end += size;
    return (ssize_t)size;
}

ssize_t ramie_stream_printf(ramie_stream *stream, ramie_time deadline, const char *format, ...)
{
    backlog *output = &stream->output;
    int error = ramie_wait_enter(ramie_self(), deadline);
    for (size_t needed = OUTPUT; !error && !(error = reserve_output(output, needed));) {
        size_t room = output->capacity - output->end;
        va_list arguments;
        va_start(arguments, format);
        int size = vsnprintf(output->bytes + output->end, room, format, arguments);
        va_end(arguments);
        if (size < 0)
            return -errno;
        if ((size_t)size < room) {
            output->end += (size_t)size;
            return size;
        }
        needed = (size_t)size + 1;
        error = ramie_stream_flush(stream, deadline);
    }
    return error;
}

void ramie_stream_release(ramie_stream *stream)
{
    ramie_free(stream->input.bytes, stream->input.capacity);
    ramie_free(stream->output.bytes, stream->output.capacity);
    *stream = (ramie_stream){.io = stream->io, .limit = stream->limit};
}
