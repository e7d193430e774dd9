/* Only one thread at a time unlinks chunks, which keeps both directions of the list simple. Nobody
 * waits for it: others leave their spent chunks on a stack, and move `first` past them. */
#include "space/log.h"

enum {
    /* Most logs never outgrow their first chunk. */
    FIRST_BYTES = RAMIE_SIZED(2 * RAMIE_CACHE_LINE, sizeof(ramie_chunk) + 8),
    LATER_BYTES = RAMIE_SIZED(8 * RAMIE_CACHE_LINE, sizeof(ramie_chunk) + 16)
};

static size_t size_of(const ramie_chunk *chunk)
{
    return sizeof *chunk + chunk->capacity * sizeof chunk->slots[0];
}

static ramie_chunk *new_chunk(ramie_log *log, ramie_chunk *previous, uint8_t lead)
{
    size_t size = previous ? LATER_BYTES : FIRST_BYTES;
    char *block = ramie_alloc_lines(lead + size);
    if (!block)
        return NULL;
    ramie_chunk *chunk = (ramie_chunk *)(block + lead);
    *chunk = (ramie_chunk){.previous = previous,
                           .log = log,
                           .base = previous ? previous->base + previous->capacity : 0,
                           .lead = lead,
                           .pins = lead ? 2 : 1,
                           .capacity = (uint8_t)((size - sizeof *chunk) / sizeof chunk->slots[0])};
    for (size_t i = 0; i < chunk->capacity; i++)
        atomic_init(&chunk->slots[i], 0);
    return chunk;
}

void ramie_chunk_unpin(ramie_chunk *chunk)
{
    /* Acquire and release: every holder's use comes before the last one's freeing. */
    if (ramie_fetch_sub(&chunk->pins, 1, acq_rel) == 1)
        ramie_free_lines((char *)chunk - chunk->lead, chunk->lead + size_of(chunk));
}

static void unpin_garbage(ramie_garbage *garbage)
{
    ramie_chunk_unpin((ramie_chunk *)garbage);
}

bool ramie_log_init(ramie_log *log)
{
    ramie_chunk *chunk = new_chunk(log, NULL, 0);
    *log = (ramie_log){.first = chunk, .last = chunk};
    return chunk;
}

void *ramie_log_new_within(uint8_t size, size_t offset)
{
    ramie_chunk *chunk = new_chunk(NULL, NULL, size);
    if (!chunk)
        return NULL;
    char *holder = memset((char *)chunk - size, 0, size);
    chunk->log = (ramie_log *)(holder + offset);
    *chunk->log = (ramie_log){.first = chunk, .last = chunk};
    return holder;
}

/* Returns the chunk after a full one, making it if need be, or NULL when memory runs out. */
static ramie_chunk *extend(ramie_chunk *chunk)
{
    ramie_chunk *next = ramie_load(&chunk->next, seq_cst), *made;
    if (next || !(made = new_chunk(chunk->log, chunk, 0)))
        return next;
    if (ramie_cas(&chunk->next, &next, made, seq_cst))
        return made;
    ramie_chunk_unpin(made);
    return next;
}

/* Returns the chunk that has no next, having moved `last` on to it. */
static ramie_chunk *advance_last(ramie_log *log)
{
    ramie_chunk *last = ramie_load(&log->last, seq_cst);
    for (ramie_chunk *next; (next = ramie_load(&last->next, seq_cst));) {
        if (ramie_cas(&log->last, &last, next, seq_cst))
            last = next;
    }
    return last;
}

static void advance_first(ramie_log *log)
{
    ramie_chunk *first = ramie_load(&log->first, seq_cst);
    while (ramie_load(&first->spent, seq_cst)) {
        ramie_chunk *next = ramie_load(&first->next, seq_cst);
        if (ramie_cas(&log->first, &first, next, seq_cst))
            first = next;
    }
}

int ramie_log_append_slowly(ramie_log *log, uintptr_t item, ramie_place *place)
{
    for (;;) {
        ramie_chunk *chunk = advance_last(log);
        for (unsigned at = ramie_load(&chunk->filled, acquire); at < chunk->capacity; at++) {
            uintptr_t word = ramie_load(&chunk->slots[at], seq_cst);
            if (!word && ramie_cas(&chunk->slots[at], &word, item, seq_cst)) {
                ramie_store(&chunk->filled, (uint8_t)(at + 1), release);
                *place = (ramie_place)chunk + at;
                return 0;
            }
            if (word == RAMIE_SEALED)
                return -EPIPE;
            ramie_note_collision();
        }
        if (!extend(chunk))
            return -ENOMEM;
    }
}

bool ramie_log_seal(ramie_log *log)
{
    for (ramie_place place = ramie_log_start(log); !ramie_log_peek(&place);) {
        ramie_chunk *chunk = ramie_chunk_of(place);
        uintptr_t unwritten = 0;
        if (ramie_offset_of(place) != chunk->capacity)
            return ramie_cas(ramie_slot_at(place), &unwritten, RAMIE_SEALED, seq_cst);
        if (!extend(chunk))
            break;
    }
    return false;
}

static void unlink_chunk(ramie_log *log, ramie_chunk *chunk)
{
    ramie_chunk *previous = ramie_load(&chunk->previous, seq_cst);
    ramie_chunk *next = ramie_load(&chunk->next, seq_cst);
    if (previous)
        ramie_store(&previous->next, next, seq_cst);
    ramie_store(&next->previous, previous, seq_cst);
    /* Afterwards neither end is this chunk, nor one from which a slow thread could move it here. */
    advance_first(log);
    advance_last(log);
    ramie_retire(&chunk->garbage, size_of(chunk), unpin_garbage);
}

bool ramie_log_vacate_slowly(ramie_chunk *chunk)
{
    /* Of those who kill its last slots, at least one sees them all dead. */
    for (unsigned at = chunk->capacity, passed = ramie_load(&chunk->passed, acquire);
         at > passed;) {
        if (ramie_load(&chunk->slots[--at], seq_cst) != RAMIE_DEAD)
            return false;
    }
    if (!extend(chunk) || ramie_exchange(&chunk->spent, true, seq_cst))
        return false;
    ramie_log *log = chunk->log;
    advance_first(log);
    chunk->garbage.next = ramie_load(&log->spent, relaxed);
    /* Sequentially consistent: this sees that the unlinker has left, or that one sees the chunk. */
    while (!ramie_cas(&log->spent, &chunk->garbage.next, &chunk->garbage, seq_cst))
        continue;
    while (ramie_load(&log->spent, seq_cst) && !ramie_exchange(&log->unlinking, true, seq_cst)) {
        for (ramie_garbage *spent = ramie_exchange(&log->spent, NULL, seq_cst), *next; spent;
             spent = next) {
            next = spent->next;
            unlink_chunk(log, (ramie_chunk *)spent);
        }
        ramie_store(&log->unlinking, false, seq_cst);
    }
    return true;
}

ramie_place ramie_log_seek(ramie_log *log, uint64_t position)
{
    ramie_chunk *chunk = advance_last(log);
    while (chunk->base > position) {
        ramie_chunk *previous = ramie_load(&chunk->previous, seq_cst);
        if (!previous || previous->base + previous->capacity <= position)
            return (ramie_place)chunk;
        chunk = previous;
    }
    return (ramie_place)chunk + (position - chunk->base);
}

void ramie_log_clear(ramie_log *log)
{
    for (ramie_chunk *chunk = advance_last(log), *previous; chunk; chunk = previous) {
        previous = ramie_load(&chunk->previous, relaxed);
        ramie_chunk_unpin(chunk);
    }
}
