/* A channel's items, under the channel's lock: a chain of segments, written at one end and read at
 * the other. A bounded one is a single segment that follows itself. An unbounded one adds ever
 * larger segments, up to a limit, and frees them as they are read, so it never moves an item. */
#pragma once

#include "sys/base.h"

#include <string.h>

/* It moves through its segment a window at a time, and prefetches as it enters one. Otherwise items
 * that another core wrote would arrive one cache line after another, since each lock is a fence. */
typedef struct ramie_fifo_cursor {
    char *at, *end; /* of the window */
    char *limit;    /* of the segment */
} ramie_fifo_cursor;

typedef struct ramie_fifo {
    size_t length, capacity;
    size_t item_size;
    ramie_fifo_cursor reader, writer;
    struct ramie_segment *oldest, *newest;
    struct ramie_segment *spare; /* the last one read, for the writer's next */
} ramie_fifo;

/* `capacity` may be RAMIE_UNBOUNDED. Returns 0, -EOVERFLOW or -ENOMEM. */
int ramie_fifo_init(ramie_fifo *fifo, size_t item_size, size_t capacity);
void ramie_fifo_destroy(ramie_fifo *fifo);

/* Move a cursor from the end of its window into the next. False: out of memory. */
bool ramie_fifo_advance_writer(ramie_fifo *fifo);
void ramie_fifo_advance_reader(ramie_fifo *fifo);

/* `to` may be NULL. The usual sizes need no call. */
RAMIE_INLINE void ramie_copy_item(void *to, const void *from, size_t size)
{
    if (ramie_unlikely(!to))
        return;
    if (ramie_likely(size == sizeof(uint64_t)))
        memcpy(to, from, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else if (size == 2 * sizeof(uint64_t))
        memcpy(to, from, 2 * sizeof(uint64_t));
    else if (size)
        memcpy(to, from, size);
}

/* Whether the cursor's next push or pop is the move of one word. */
RAMIE_INLINE bool ramie_fifo_needs_no_call(const ramie_fifo *fifo, const ramie_fifo_cursor *cursor)
{
    return fifo->item_size == sizeof(uint64_t) && cursor->at != cursor->end;
}

/* There is room. Only an unbounded one can fail. */
RAMIE_INLINE bool ramie_fifo_push(ramie_fifo *fifo, const void *item)
{
    if (ramie_unlikely(fifo->writer.at == fifo->writer.end) && !ramie_fifo_advance_writer(fifo))
        return false;
    char *slot = fifo->writer.at;
    fifo->writer.at = slot + fifo->item_size;
    fifo->length++;
    ramie_copy_item(slot, item, fifo->item_size);
    return true;
}

/* It is not empty. */
RAMIE_INLINE void ramie_fifo_pop(ramie_fifo *fifo, void *item)
{
    if (ramie_unlikely(fifo->reader.at == fifo->reader.end))
        ramie_fifo_advance_reader(fifo);
    char *slot = fifo->reader.at;
    fifo->reader.at = slot + fifo->item_size;
    fifo->length--;
    ramie_copy_item(item, slot, fifo->item_size);
}

/* Move as many of `count` items as they can, and return how many. */
size_t ramie_fifo_push_many(ramie_fifo *fifo, const char *items, size_t count);
size_t ramie_fifo_pop_many(ramie_fifo *fifo, char *items, size_t count);
