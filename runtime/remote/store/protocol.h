/* What passes between this client and its script (script/), in bytes. Numbers are big-endian, times
 * are microseconds, and a string has a 4-byte size before it.
 *
 *   operation   code 1, flags 1, id 8, duration 8, count 4, three strings
 *   answer      any entries, then status 1; with STORE_IS_LONG also id 8, number 8, and a cursor
 *               with a 1-byte size
 *   entry       the byte STORE_ENTRY, id 8, number 4, a string */
#pragma once

#include "remote/buffer.h"

#include <endian.h>

/* "A tuple" is three strings: slots, head and body. Those that page take a cursor as the third.
 * Searches have capital letters, and come last in a batch. */
typedef enum store_code {
    STORE_WRITE = 'w',       /* a tuple, for `duration` unless 0; answers its id if it is named */
    STORE_ACKNOWLEDGE = 'a', /* lease `id`, perhaps with a tuple for partition `count`; MORE
                              * answers the id and floor of a parcel to be delivered */
    STORE_GIVE_BACK = 'b',   /* lease `id` */
    STORE_RENEW = 'r',       /* lease or tuple `id`, for `duration` */
    STORE_CANCEL = 'x',      /* tuple `id` */
    STORE_DELIVER = 'd',     /* parcel `id` from partition `count`; `duration` is the floor */
    STORE_CLEAR = 'c',       /* parcel `id` for partition `count` */
    STORE_ENLIST = 'e',      /* waiter `id` in role `count`, with a sieve and a head */
    STORE_WITHDRAW = 'u',    /* waiter `id` */
    STORE_PASS = 'p',        /* no chooser here wants the reserved tuple `id` */
    STORE_SWEEP = 's',       /* only what every run does */
    STORE_LEAVE = 'q',       /* the client's receipt is needed no longer */
    STORE_CLAIM = 'T',       /* leases up to `count` that pass a sieve, beginning with one held for
                              * waiter `id`; MORE if the search was cut short with none */
    STORE_CLAIM_AMONG = 'O', /* leases up to `count` of the ids in the first string */
    STORE_PEEK = 'P',        /* a page of up to `count` that pass a sieve */
    STORE_COUNT = 'N',       /* a page's worth of their number */
    STORE_DUMP = 'D',        /* a page of all tuples, in no order, perhaps with repeats */
    STORE_ROWS = 'S'         /* a page of statistics */
} store_code;

enum {
    STORE_IS_NAMED = 1, /* flags of a write */
    STORE_IS_FLEETING = 2,
    STORE_SHOULD_WAIT = 1, /* of a claim, and the second of a giving back */
    STORE_ATTEMPT_COUNTS = 2,
    STORE_IS_ENLISTED = 4, /* perhaps; without this a claim's waiter certainly is not */
    STORE_IS_LONG = 128,
    STORE_ENTRY = 255
};

typedef enum store_status {
    STORE_DONE,
    STORE_REFUSED, /* stale, or nothing found */
    STORE_MORE,
    STORE_AGAIN, /* the run had answered enough; callers never see this */
    STORE_FULL
} store_status;

typedef enum store_role {
    STORE_TAKER = 'T',
    STORE_CHOOSER = 'C',
    STORE_READER = 'R',
    STORE_WATCHER = 'E'
} store_role;

/* ---- Writing ---- */

static inline void store_add_number(ramie_output *output, uint64_t number, size_t size)
{
    uint64_t big = htobe64(number);
    ramie_output_add(output, (const char *)&big + sizeof big - size, size);
}

static inline void store_add_string(ramie_output *output, const void *data, size_t size)
{
    store_add_number(output, size, 4);
    ramie_output_add(output, data, size);
}

/* What is added between these two becomes a string. */
static inline size_t store_begin_string(ramie_output *output)
{
    store_add_number(output, 0, 4);
    return output->size;
}

static inline void store_end_string(ramie_output *output, size_t start)
{
    uint32_t size = htobe32((uint32_t)(output->size - start));
    if (!output->failed)
        memcpy(output->data + start - sizeof size, &size, sizeof size);
}

/* ---- Reading ---- */

/* Reading past the end gives zeros and empty strings, leaves none, and sets `is_short`. */
typedef struct store_bytes {
    const char *data;
    size_t size;
    bool is_short;
} store_bytes;

static inline store_bytes store_next_bytes(store_bytes *input, size_t size)
{
    if (size > input->size) {
        *input = (store_bytes){"", 0, true};
        return *input;
    }
    store_bytes part = {input->data, size, false};
    input->data += size;
    input->size -= size;
    return part;
}

static inline uint64_t store_next_number(store_bytes *input, size_t size)
{
    uint64_t big = 0;
    store_bytes part = store_next_bytes(input, size);
    if (!part.is_short)
        memcpy((char *)&big + sizeof big - size, part.data, size);
    return be64toh(big);
}

static inline store_bytes store_next_string(store_bytes *input)
{
    return store_next_bytes(input, store_next_number(input, 4));
}

typedef struct store_entry {
    uint64_t id;
    uint32_t number;
    store_bytes bytes;
} store_entry;

static inline bool store_next_entry(store_bytes *entries, store_entry *entry)
{
    if (entries->size == 0 || (unsigned char)*entries->data != STORE_ENTRY)
        return false;
    store_next_bytes(entries, 1);
    entry->id = store_next_number(entries, 8);
    entry->number = (uint32_t)store_next_number(entries, 4);
    entry->bytes = store_next_string(entries);
    return !entries->is_short;
}
