/* What the store may know of tuples and patterns: hashes and kinds, which it compares as bytes.
 *
 * A tuple has a slot for its form (list or map, and length), one for its head (the first field, or
 * a map's keys), and one for each further field, a map's in the order of their keys. A pattern
 * becomes a sieve: the hashes of the slots that it fixes, and the kinds that it admits in others.
 * Every match passes the sieve. Only the matching engine says that something is a match. */
#pragma once

#include "remote/store/protocol.h"

#include <ramie/space.h>

enum {
    /* Fields beyond these are neither indexed nor sifted. */
    STORE_MAX_SLOTS = 34,
    /* The script copies a body several times, which must take far less than a take's hold. */
    STORE_MAX_TUPLE_BYTES = 32 << 20
};

typedef struct store_sieve {
    /* Two strings: the sieve, and the head for a row of statistics. */
    ramie_output strings;
    bool has_head;
    uint64_t head; /* its hash */
    /* Whatever passes is a match, unless hashes collide. */
    bool is_exact;
} store_sieve;

/* Returns 0, -ENOMEM, or -ENOTSUP for a pointer. Free `strings` in any case. */
int ramie_redis_make_sieve(store_sieve *sieve, ramie_fields pattern);

/* Appends a tuple's slots, head and body as three strings, and gives the hash of its head. Returns
 * 0, -ENOMEM, -E2BIG, or -ENOTSUP for a pointer. */
int ramie_redis_add_tuple(ramie_output *output, ramie_fields tuple, const void *attachment,
                          size_t attachment_size, uint64_t *head);

/* Decodes such a head into `row`, borrowing from the bytes and the arena. */
int ramie_redis_read_head(store_bytes head, ramie_arena *arena, ramie_head_stats *row);
