/* Memory for messages: bytes that grow at the end, and an arena for what is parsed from them. */
#pragma once

#include "sys/base.h"

#include <string.h>

RAMIE_BEGIN_DECLS

/* Empty when zeroed. When memory runs out `failed` is set and stays so, and the contents are then
 * worthless: append freely and look once at the end. */
typedef struct ramie_output {
    char *data;
    size_t size, capacity;
    bool failed;
} ramie_output;

char *ramie_output_grow(ramie_output *output, size_t room);

/* Returns the end, with `room` bytes after it, or NULL. The caller adds what it used to `size`. */
static inline char *ramie_output_room(ramie_output *output, size_t room)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.NullPointerArithm): with no data, there is no capacity */
    return ramie_likely(output->capacity - output->size > room) ? output->data + output->size
                                                                : ramie_output_grow(output, room);
}

static inline void ramie_output_add(ramie_output *output, const void *data, size_t size)
{
    char *end = ramie_output_room(output, size);
    if (ramie_likely(end && size)) {
        memcpy(end, data, size);
        output->size += size;
    }
}

static inline void ramie_output_byte(ramie_output *output, unsigned char byte)
{
    ramie_output_add(output, &byte, 1);
}

static inline void ramie_output_text(ramie_output *output, const char *text)
{
    ramie_output_add(output, text, strlen(text));
}

/* In decimal. */
void ramie_output_integer(ramie_output *output, int64_t integer);

/* Leaves it zeroed. */
void ramie_output_free(ramie_output *output);

/* Blocks that are freed together. Empty when zeroed. */
typedef struct ramie_arena {
    struct ramie_arena_chunk *chunks;
    char *next;
    size_t left;
    size_t held; /* bytes of its chunks */
} ramie_arena;

void *ramie_arena_grow(ramie_arena *arena, size_t size);

/* Returns a block aligned to 8 bytes, or NULL. `size` may be 0. */
static inline void *ramie_arena_alloc(ramie_arena *arena, size_t size)
{
    if (ramie_unlikely(size >= arena->left))
        return ramie_arena_grow(arena, size);
    void *block = arena->next;
    size = (size + 7) & ~(size_t)7;
    arena->next += size;
    arena->left -= size;
    return block;
}

/* Both free every block. The first keeps a little memory for the next use. */
void ramie_arena_reset(ramie_arena *arena);
void ramie_arena_free(ramie_arena *arena);

RAMIE_END_DECLS
