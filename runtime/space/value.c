/* The one definition of equality and matching, for every kind of space. */
#include "space/value.h"

#include "sys/memory.h"

#include <stdlib.h>

enum {
    FEW_KEYS = 16
};

/* Holds every int64_t and every double exactly. */
typedef long double exact_number;
static_assert(__LDBL_MANT_DIG__ >= 64, "numbers are compared as long doubles");

static bool is_number(const ramie_value *value)
{
    return value->kind == RAMIE_KIND_INTEGER || value->kind == RAMIE_KIND_DOUBLE;
}

static exact_number number_of(const ramie_value *value)
{
    return value->kind == RAMIE_KIND_INTEGER ? (exact_number)value->as.integer : value->as.real;
}

int ramie_compare_text(const ramie_value *first, const ramie_value *second)
{
    size_t common = first->size < second->size ? first->size : second->size;
    int order = memcmp(first->as.text, second->as.text, common);
    return order ? order : (first->size > second->size) - (first->size < second->size);
}

/* False if the two have no order. */
static bool precedes(const ramie_value *first, const ramie_value *second, bool or_equals)
{
    if (is_number(first) && is_number(second))
        return or_equals ? number_of(first) <= number_of(second)
                         : number_of(first) < number_of(second);
    return first->kind == second->kind && ramie_is_text(first) &&
           ramie_compare_text(first, second) < or_equals;
}

static bool within(const ramie_value *value, const ramie_value *range)
{
    const ramie_value *bounds = range->as.items;
    return (bounds[0].kind == RAMIE_KIND_NIL || precedes(&bounds[0], value, true)) &&
           (bounds[1].kind == RAMIE_KIND_NIL || precedes(value, &bounds[1], !range->detail));
}

static int compare_hashed_keys(const void *left, const void *right)
{
    const struct ramie_hashed_key *first = left, *second = right;
    if (first->hash != second->hash)
        return first->hash < second->hash ? -1 : 1;
    return (first->key > second->key) - (first->key < second->key);
}

ramie_keys ramie_keys_open(const ramie_value *map)
{
    ramie_keys keys = {.map = map};
    if (map->size <= FEW_KEYS || !(keys.sorted = ramie_alloc(map->size * sizeof *keys.sorted)))
        return keys;
    for (size_t i = 0; i < map->size; i++) {
        const ramie_value *key = &map->as.items[2 * i];
        keys.sorted[i] = (struct ramie_hashed_key){ramie_hash(key, (uintptr_t)keys.sorted), key};
    }
    qsort(keys.sorted, map->size, sizeof *keys.sorted, compare_hashed_keys);
    return keys;
}

const ramie_value *ramie_keys_find(const ramie_keys *keys, const ramie_value *key)
{
    size_t count = keys->map->size, at = 0;
    uint64_t hash = keys->sorted ? ramie_hash(key, (uintptr_t)keys->sorted) : 0;
    for (size_t end = keys->sorted ? count : 0; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (keys->sorted[middle].hash < hash)
            at = middle + 1;
        else
            end = middle;
    }
    for (; at < count && (!keys->sorted || keys->sorted[at].hash == hash); at++) {
        const ramie_value *other =
            keys->sorted ? keys->sorted[at].key : &keys->map->as.items[2 * at];
        if (ramie_matches_slowly(other, key, true))
            return other;
    }
    return NULL;
}

void ramie_keys_close(ramie_keys *keys)
{
    ramie_free(keys->sorted, keys->map->size * sizeof *keys->sorted);
}

const ramie_value *ramie_map_find(ramie_value map, ramie_value key)
{
    const ramie_value *found =
        map.kind == RAMIE_KIND_MAP ? ramie_keys_find(&(ramie_keys){.map = &map}, &key) : NULL;
    return found ? found + 1 : NULL;
}

static bool map_matches(const ramie_value *map, const ramie_value *pattern, bool strict)
{
    ramie_keys keys = ramie_keys_open(map);
    bool matches = true;
    for (size_t i = 0; matches && i < pattern->size; i++) {
        const ramie_value *key = ramie_keys_find(&keys, &pattern->as.items[2 * i]);
        matches = key && ramie_matches_slowly(key + 1, &pattern->as.items[2 * i + 1], strict);
    }
    ramie_keys_close(&keys);
    return matches;
}

static bool list_matches(const ramie_value *list, const ramie_value *pattern, bool strict)
{
    for (size_t i = 0; i < list->size; i++) {
        if (!ramie_matches_slowly(&list->as.items[i], &pattern->as.items[i], strict))
            return false;
    }
    return true;
}

bool ramie_matches_slowly(const ramie_value *value, const ramie_value *pattern, bool strict)
{
    bool alike = value->kind == pattern->kind;
    switch (pattern->kind) {
    case RAMIE_KIND_NIL:
        return alike;
    case RAMIE_KIND_BOOLEAN:
        return alike && !value->as.integer == !pattern->as.integer;
    case RAMIE_KIND_INTEGER:
    case RAMIE_KIND_DOUBLE:
        return (strict ? alike : is_number(value)) && number_of(value) == number_of(pattern);
    case RAMIE_KIND_POINTER:
        return alike && value->as.pointer == pattern->as.pointer;
    case RAMIE_KIND_LIST:
        return alike && value->size == pattern->size && list_matches(value, pattern, strict);
    case RAMIE_KIND_MAP:
        return alike && value->size == pattern->size && map_matches(value, pattern, strict);
    case RAMIE_KIND_ANY:
        return true;
    case RAMIE_KIND_TYPE:
    case RAMIE_KIND_SLOT:
        return pattern->detail >> value->kind & 1;
    case RAMIE_KIND_RANGE:
        return within(value, pattern);
    case RAMIE_KIND_PREDICATE:
        return pattern->as.predicate->test(value, pattern->as.predicate->context);
    default:
        return alike && ramie_is_text(value) && value->size == pattern->size &&
               ramie_same_bytes(value->as.text, pattern->as.text, value->size);
    }
}

static ramie_value unshared(ramie_value value)
{
    const ramie_buffer *buffer = value.kind == RAMIE_KIND_SHARED ? value.as.pointer : NULL;
    return buffer ? ramie_bytes(buffer->data, buffer->size) : value;
}

bool ramie_value_matches(ramie_value value, ramie_value pattern)
{
    value = unshared(value);
    return ramie_matches(&value, &pattern);
}

bool ramie_value_is_literal(ramie_value pattern)
{
    if (pattern.kind > RAMIE_KIND_MAP)
        return false;
    for (size_t i = 0, count = ramie_item_count(&pattern); i < count; i++) {
        if (!ramie_is_literal(&pattern.as.items[i]))
            return false;
    }
    return true;
}

/* Stores name their keys by these hashes, so a change here is a change of their format. */
uint64_t ramie_hash_slowly(const ramie_value *value, uint64_t seed)
{
    uint64_t salted = seed + value->kind, word = 0;
    switch (value->kind) {
    case RAMIE_KIND_NIL:
        break;
    case RAMIE_KIND_BOOLEAN:
        word = 1 + !!value->as.integer;
        break;
    case RAMIE_KIND_DOUBLE:
        if (value->as.real >= -0x1p63 && value->as.real < 0x1p63 &&
            (double)(int64_t)value->as.real == value->as.real)
            return ramie_hash_word((uint64_t)(int64_t)value->as.real, seed);
        memcpy(&word, &value->as.real, sizeof word);
        break;
    case RAMIE_KIND_LIST:
        for (size_t i = 0; i < value->size; i++)
            word = ramie_hash(&value->as.items[i], salted + word);
        break;
    case RAMIE_KIND_MAP:
        for (size_t i = 0; i < 2 * (size_t)value->size; i += 2)
            word += ramie_hash(&value->as.items[i + 1], ramie_hash(&value->as.items[i], salted));
        break;
    default:
        if (ramie_is_text(value))
            return XXH3_64bits_withSeed(value->as.text, value->size, salted);
        word = (uintptr_t)value->as.pointer;
    }
    return ramie_hash_word(word, salted + 1);
}

uint64_t ramie_value_hash(ramie_value value, uint64_t seed)
{
    value = unshared(value);
    return ramie_hash(&value, seed);
}
