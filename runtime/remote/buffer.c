#include "remote/buffer.h"

#include "sys/memory.h"

enum {
    SMALLEST_OUTPUT = 128,
    CHUNK_SIZE = 2048
};

char *ramie_output_grow(ramie_output *output, size_t room)
{
    size_t capacity = output->capacity ? 2 * output->capacity : SMALLEST_OUTPUT;
    if (room >= capacity - output->size)
        capacity = output->size + room + SMALLEST_OUTPUT;
    char *data = NULL;
    if (room < PTRDIFF_MAX / 2)
        data = output->data ? ramie_realloc(output->data, capacity) : ramie_alloc(capacity);
    if (!data) {
        output->failed = true;
        return NULL;
    }
    output->data = data;
    output->capacity = capacity;
    return data + output->size;
}

void ramie_output_integer(ramie_output *output, int64_t integer)
{
    enum {
        LONGEST = 20
    };
    char *at = ramie_output_room(output, LONGEST);
    if (!at)
        return;
    uint64_t magnitude = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    size_t size = 1 + (integer < 0);
    for (uint64_t power = 10; power <= magnitude; power *= 10)
        size++;
    output->size += size;
    *at = '-';
    do
        at[--size] = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
}

void ramie_output_free(ramie_output *output)
{
    ramie_free(output->data, output->capacity);
    *output = (ramie_output){};
}

struct ramie_arena_chunk {
    struct ramie_arena_chunk *older;
    size_t size; /* with this header */
    char bytes[];
};

static void draw_from(ramie_arena *arena, struct ramie_arena_chunk *chunk)
{
    arena->next = chunk->bytes;
    arena->left = chunk->size - sizeof *chunk;
}

void *ramie_arena_grow(ramie_arena *arena, size_t size)
{
    if (size > PTRDIFF_MAX / 2)
        return NULL;
    /* A large block has a chunk to itself, so the rest of the present one is not wasted. */
    bool alone = size > CHUNK_SIZE / 4;
    size_t total = alone ? sizeof *arena->chunks + size : CHUNK_SIZE;
    struct ramie_arena_chunk *chunk = ramie_alloc(total);
    if (!chunk)
        return NULL;
    *chunk = (struct ramie_arena_chunk){arena->chunks, total};
    arena->chunks = chunk;
    arena->held += total;
    if (alone)
        return chunk->bytes;
    draw_from(arena, chunk);
    return ramie_arena_alloc(arena, size);
}

static void free_newest(ramie_arena *arena)
{
    struct ramie_arena_chunk *chunk = arena->chunks;
    arena->chunks = chunk->older;
    arena->held -= chunk->size;
    ramie_free(chunk, chunk->size);
}

void ramie_arena_reset(ramie_arena *arena)
{
    while (arena->chunks && (arena->chunks->older || arena->chunks->size != CHUNK_SIZE))
        free_newest(arena);
    if (arena->chunks)
        draw_from(arena, arena->chunks);
    else
        *arena = (ramie_arena){};
}

void ramie_arena_free(ramie_arena *arena)
{
    while (arena->chunks)
        free_newest(arena);
    *arena = (ramie_arena){};
}
