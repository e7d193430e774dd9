#include "sync/fifo.h"

#include "sys/pool.h"

#include <ramie/channel.h>

#include <stdckdint.h>

typedef struct ramie_segment {
    struct ramie_segment *next;
    size_t size; /* of `items`: a multiple of the item size, or 1 if that is 0 */
    char items[];
} ramie_segment;

/* An unbounded queue's segments, as far as whole items allow. */
enum {
    MIN_SEGMENT_SIZE = 256,
    MAX_SEGMENT_SIZE = 64 << 10
};

enum {
    WINDOW_SIZE = 1024
};

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

static ramie_segment *segment_new(size_t size)
{
    ramie_segment *segment = ramie_pool_alloc_lines(sizeof *segment + size);
    if (segment)
        *segment = (ramie_segment){.size = size};
    return segment;
}

static void segment_free(ramie_segment *segment)
{
    if (segment)
        ramie_pool_free_lines(segment, sizeof *segment + segment->size);
}

static ramie_fifo_cursor start_of(ramie_segment *segment)
{
    return (ramie_fifo_cursor){segment->items, segment->items, segment->items + segment->size};
}

/* As many whole items as fit in `size` bytes, and at least one. */
static size_t whole_items(const ramie_fifo *fifo, size_t size)
{
    return size > fifo->item_size ? size - size % fifo->item_size : fifo->item_size;
}

/* Returns how many bytes to prefetch: this window and the next, as far as `items` reach. */
static size_t open_window(const ramie_fifo *fifo, ramie_fifo_cursor *cursor, size_t items)
{
    size_t left = (size_t)(cursor->limit - cursor->at);
    if (left <= WINDOW_SIZE) {
        cursor->end = cursor->limit;
        return 0;
    }
    cursor->end = cursor->at + whole_items(fifo, WINDOW_SIZE);
    return least(least(left, 2 * WINDOW_SIZE),
                 least(items, 2 * WINDOW_SIZE) * least(fifo->item_size, 2 * WINDOW_SIZE));
}

static size_t next_segment_size(const ramie_fifo *fifo)
{
    size_t size =
        least(MIN_SEGMENT_SIZE + (fifo->newest ? 2 * fifo->newest->size : 0), MAX_SEGMENT_SIZE);
    return whole_items(fifo, size);
}

int ramie_fifo_init(ramie_fifo *fifo, size_t item_size, size_t capacity)
{
    *fifo = (ramie_fifo){.item_size = item_size, .capacity = capacity};
    bool bounded = capacity != RAMIE_UNBOUNDED;
    size_t size;
    if (ckd_mul(&size, item_size, bounded && capacity ? capacity : 1) || size > PTRDIFF_MAX / 2)
        return -EOVERFLOW;
    if (!capacity)
        return 0;
    ramie_segment *segment = segment_new(!item_size ? 1 : bounded ? size : next_segment_size(fifo));
    if (!segment)
        return -ENOMEM;
    if (bounded)
        segment->next = segment;
    fifo->oldest = fifo->newest = segment;
    fifo->reader = fifo->writer = start_of(segment);
    return 0;
}

void ramie_fifo_destroy(ramie_fifo *fifo)
{
    for (ramie_segment *segment = fifo->oldest, *next; segment != fifo->newest; segment = next) {
        next = segment->next;
        segment_free(segment);
    }
    segment_free(fifo->newest);
    segment_free(fifo->spare);
}

static bool begin_writing_segment(ramie_fifo *fifo)
{
    if (!fifo->newest->next) {
        ramie_segment *segment = fifo->spare ? fifo->spare : segment_new(next_segment_size(fifo));
        if (!segment)
            return false;
        fifo->spare = segment->next = NULL;
        fifo->newest = fifo->newest->next = segment;
    }
    fifo->writer = start_of(fifo->newest);
    return true;
}

static void begin_reading_segment(ramie_fifo *fifo)
{
    ramie_segment *spent = fifo->oldest;
    if (spent->next != spent) {
        fifo->oldest = spent->next;
        segment_free(fifo->spare);
        fifo->spare = spent;
    }
    fifo->reader = start_of(fifo->oldest);
}

/* Without this x86 prefetches only to read. */
#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
bool ramie_fifo_advance_writer(ramie_fifo *fifo)
{
    ramie_fifo_cursor *writer = &fifo->writer;
    if (writer->at == writer->limit && !begin_writing_segment(fifo))
        return false;
    size_t size = open_window(fifo, writer, fifo->capacity - fifo->length);
    for (size_t offset = 0; offset < size; offset += RAMIE_CACHE_LINE)
        __builtin_prefetch(writer->at + offset, 1);
    return true;
}

void ramie_fifo_advance_reader(ramie_fifo *fifo)
{
    ramie_fifo_cursor *reader = &fifo->reader;
    if (reader->at == reader->limit)
        begin_reading_segment(fifo);
    size_t size = open_window(fifo, reader, fifo->length);
    for (size_t offset = 0; offset < size; offset += RAMIE_CACHE_LINE)
        __builtin_prefetch(reader->at + offset);
}

size_t ramie_fifo_push_many(ramie_fifo *fifo, const char *items, size_t count)
{
    count = least(count, fifo->capacity - fifo->length);
    for (size_t done = 0, total = count * fifo->item_size, run; done < total; done += run) {
        if (fifo->writer.at == fifo->writer.end && !ramie_fifo_advance_writer(fifo)) {
            count = done / fifo->item_size;
            break;
        }
        run = least(total - done, (size_t)(fifo->writer.end - fifo->writer.at));
        memcpy(fifo->writer.at, items + done, run);
        fifo->writer.at += run;
    }
    fifo->length += count;
    return count;
}

size_t ramie_fifo_pop_many(ramie_fifo *fifo, char *items, size_t count)
{
    count = least(count, fifo->length);
    for (size_t done = 0, total = count * fifo->item_size, run; done < total; done += run) {
        if (fifo->reader.at == fifo->reader.end)
            ramie_fifo_advance_reader(fifo);
        run = least(total - done, (size_t)(fifo->reader.end - fifo->reader.at));
        if (items)
            memcpy(items + done, fifo->reader.at, run);
        fifo->reader.at += run;
    }
    fifo->length -= count;
    return count;
}
