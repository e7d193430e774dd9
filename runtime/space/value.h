/* Matching and hashing, with the flat cases inline. Values that are equal have the same hash. */
#pragma once

#include "sys/base.h"

#include <ramie/tuple.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    /* What ramie_shared_bytes() gives: as.pointer is the buffer. A copy makes it plain bytes. */
    RAMIE_KIND_SHARED = RAMIE_KIND_OVERSIZED + 1
};

RAMIE_INLINE bool ramie_is_text(const ramie_value *value)
{
    return value->kind >= RAMIE_KIND_STRING && value->kind <= RAMIE_KIND_BLOB;
}

/* How many values stand at as.items. */
RAMIE_INLINE size_t ramie_item_count(const ramie_value *value)
{
    if (value->kind == RAMIE_KIND_MAP)
        return (size_t)value->size * 2;
    return value->kind == RAMIE_KIND_LIST || value->kind == RAMIE_KIND_RANGE ? value->size : 0;
}

/* With `strict`, as among a map's keys, an integer equals no double. */
bool ramie_matches_slowly(const ramie_value *value, const ramie_value *pattern, bool strict);
uint64_t ramie_hash_slowly(const ramie_value *value, uint64_t seed);

RAMIE_INLINE bool ramie_same_bytes(const char *first, const char *second, size_t size)
{
    if (size > 8)
        return !memcmp(first, second, size);
    if (size >= 4)
        return !memcmp(first, second, 4) && !memcmp(first + size - 4, second + size - 4, 4);
    return !size || (first[0] == second[0] && first[size / 2] == second[size / 2] &&
                     first[size - 1] == second[size - 1]);
}

RAMIE_INLINE bool ramie_matches(const ramie_value *value, const ramie_value *pattern)
{
    if (value->kind == pattern->kind && value->kind == RAMIE_KIND_INTEGER)
        return value->as.integer == pattern->as.integer;
    if (value->kind == pattern->kind && ramie_is_text(value))
        return value->size == pattern->size &&
               ramie_same_bytes(value->as.text, pattern->as.text, value->size);
    if (pattern->kind == RAMIE_KIND_SLOT)
        return pattern->detail >> value->kind & 1;
    return pattern->kind == RAMIE_KIND_ANY || ramie_matches_slowly(value, pattern, false);
}

RAMIE_INLINE bool ramie_is_literal(const ramie_value *pattern)
{
    return pattern->kind < RAMIE_KIND_LIST ||
           (pattern->kind <= RAMIE_KIND_MAP && ramie_value_is_literal(*pattern));
}

/* Flattened, since the size is known and little of the function is left. */
static inline __attribute__((flatten)) uint64_t ramie_hash_word(uint64_t word, uint64_t seed)
{
    word = XXH_CPU_LITTLE_ENDIAN ? word : __builtin_bswap64(word);
    return XXH3_64bits_withSeed(&word, sizeof word, seed);
}

RAMIE_INLINE uint64_t ramie_hash(const ramie_value *value, uint64_t seed)
{
    if (value->kind == RAMIE_KIND_INTEGER)
        return ramie_hash_word((uint64_t)value->as.integer, seed);
    if (ramie_is_text(value) && value->size <= 16)
        return XXH3_64bits_withSeed(value->as.text, value->size, seed + value->kind);
    return ramie_hash_slowly(value, seed);
}

/* Orders two strings, symbols or bytes as memcmp() does. */
int ramie_compare_text(const ramie_value *first, const ramie_value *second);

/* A map's keys, sorted by hash if there are many and memory allows, so that a search is quick. */
typedef struct ramie_keys {
    const ramie_value *map;
    struct ramie_hashed_key {
        uint64_t hash;
        const ramie_value *key;
    } *sorted;
} ramie_keys;

ramie_keys ramie_keys_open(const ramie_value *map);
/* The first of the map's keys that is equal to `key`, or NULL. Its value follows it. */
const ramie_value *ramie_keys_find(const ramie_keys *keys, const ramie_value *key);
void ramie_keys_close(ramie_keys *keys);
