/* Hashes are stored, so a change to any of them is a new format of the layout. */
#include "remote/store/sieve.h"

#include "remote/packed.h"

#include <stdlib.h>

enum {
    FORM,
    HEAD
};

/* A tuple or a pattern, by slot. */
typedef struct outline {
    uint64_t form;
    size_t count, length;
    bool is_map;
    ramie_value values[STORE_MAX_SLOTS]; /* from HEAD on */
    ramie_arena arena;
} outline;

static int compare_keys(const void *left, const void *right)
{
    const ramie_value *first = left, *second = right;
    int order = memcmp(first->as.text, second->as.text,
                       first->size < second->size ? first->size : second->size);
    return order ? order : (first->size > second->size) - (first->size < second->size);
}

static int outline_map(outline *shape, ramie_fields map)
{
    ramie_value *sorted = ramie_arena_alloc(&shape->arena, 2 * sizeof *sorted * map.size);
    if (!sorted)
        return -ENOMEM;
    memcpy(sorted, map.as.items, 2 * sizeof *sorted * map.size);
    qsort(sorted, map.size, 2 * sizeof *sorted, compare_keys);
    shape->values[shape->count++] = ramie_list(sorted, map.size);
    for (size_t i = 0; i < map.size; i++) {
        if (shape->count < STORE_MAX_SLOTS)
            shape->values[shape->count++] = sorted[2 * i + 1];
        sorted[i] = sorted[2 * i];
    }
    return 0;
}

/* Free the arena in any case. */
static int make_outline(outline *shape, ramie_fields fields)
{
    shape->arena = (ramie_arena){};
    shape->count = HEAD;
    shape->length = fields.size;
    shape->is_map = fields.kind == RAMIE_KIND_MAP && fields.size > 0;
    shape->form = 2 * (uint64_t)fields.size + shape->is_map;
    if (shape->is_map)
        return outline_map(shape, fields);
    if (fields.size == 0)
        shape->values[shape->count++] = ramie_nil();
    for (size_t i = 0; i < fields.size && shape->count < STORE_MAX_SLOTS; i++)
        shape->values[shape->count++] = fields.as.items[i];
    return 0;
}

/* The head's hash depends on nothing else, so tuples of one first field share a partition. */
static uint64_t hash_slot(const outline *shape, size_t slot)
{
    if (slot == FORM)
        return shape->form;
    return ramie_value_hash(shape->values[slot], slot == HEAD ? 0 : shape->form << 8 | slot);
}

static int add_head(ramie_output *output, const outline *shape)
{
    size_t start = store_begin_string(output);
    store_add_number(output, shape->form, 4);
    int error = ramie_pack(output, shape->values[HEAD], NULL, 0);
    store_end_string(output, start);
    return error;
}

int ramie_redis_read_head(store_bytes head, ramie_arena *arena, ramie_head_stats *row)
{
    uint64_t form = store_next_number(&head, 4);
    row->length = form / 2;
    row->is_map = form % 2;
    return ramie_unpack(head.data, head.size, arena, &row->head, NULL);
}

int ramie_redis_add_tuple(ramie_output *output, ramie_fields tuple, const void *attachment,
                          size_t attachment_size, uint64_t *head)
{
    outline shape;
    int error = make_outline(&shape, tuple);
    if (!error) {
        *head = hash_slot(&shape, HEAD);
        store_add_number(output, 9 * shape.count, 4);
        for (size_t slot = FORM; slot < shape.count; slot++)
            store_add_number(output, slot == HEAD ? *head : hash_slot(&shape, slot), 8);
        for (size_t slot = shape.count - 1; slot > FORM; slot--)
            ramie_output_byte(output, (unsigned char)shape.values[slot].kind);
        ramie_output_byte(output, 0);
        error = add_head(output, &shape);
    }
    ramie_arena_free(&shape.arena);
    if (error)
        return error;
    size_t start = store_begin_string(output);
    error = ramie_pack(output, tuple, attachment, attachment_size);
    store_end_string(output, start);
    return error ? error : output->size > STORE_MAX_TUPLE_BYTES ? -E2BIG : 0;
}

static bool holds_pointer(ramie_value value)
{
    size_t items = value.kind == RAMIE_KIND_LIST  ? value.size
                   : value.kind == RAMIE_KIND_MAP ? 2 * (size_t)value.size
                                                  : 0;
    for (size_t i = 0; i < items; i++) {
        if (holds_pointer(value.as.items[i]))
            return true;
    }
    return value.kind == RAMIE_KIND_POINTER;
}

/* Slots are numbered from 1 for the script. */
static int sift(store_sieve *sieve, const outline *shape)
{
    unsigned char fixed[STORE_MAX_SLOTS] = {FORM + 1}, kinds[3 * STORE_MAX_SLOTS];
    size_t fixed_count = 1, kinds_size = 0;
    sieve->is_exact = shape->length + shape->is_map < STORE_MAX_SLOTS;
    for (size_t slot = HEAD; slot < shape->count; slot++) {
        ramie_value value = shape->values[slot];
        if (ramie_value_is_literal(value)) {
            fixed[fixed_count++] = (unsigned char)(slot + 1);
            sieve->has_head |= slot == HEAD;
            sieve->is_exact &= ramie_value_matches(value, value); /* not with a NaN in it */
        } else if (value.kind == RAMIE_KIND_TYPE || value.kind == RAMIE_KIND_SLOT) {
            kinds[kinds_size++] = (unsigned char)(slot + 1);
            kinds[kinds_size++] = (unsigned char)(value.detail >> 8);
            kinds[kinds_size++] = (unsigned char)value.detail;
        } else if (value.kind != RAMIE_KIND_ANY) {
            sieve->is_exact = false;
        }
    }

    ramie_output *output = &sieve->strings;
    size_t start = store_begin_string(output);
    store_add_number(output, fixed_count, 1);
    ramie_output_add(output, fixed, fixed_count);
    store_add_number(output, 8 * fixed_count, 2);
    for (size_t i = 0; i < fixed_count; i++)
        store_add_number(output, hash_slot(shape, fixed[i] - 1U), 8);
    store_add_number(output, kinds_size, 1);
    ramie_output_add(output, kinds, kinds_size);
    store_end_string(output, start);
    if (!sieve->has_head) {
        store_add_string(output, "", 0);
        return 0;
    }
    sieve->head = hash_slot(shape, HEAD);
    return add_head(output, shape);
}

int ramie_redis_make_sieve(store_sieve *sieve, ramie_fields pattern)
{
    *sieve = (store_sieve){.is_exact = true};
    int error = 0;
    if (pattern.kind == RAMIE_KIND_ANY) {
        store_add_string(&sieve->strings, "\0\0\0", 4);
        store_add_string(&sieve->strings, "", 0);
    } else if (holds_pointer(pattern)) {
        return -ENOTSUP;
    } else {
        outline shape;
        error = make_outline(&shape, pattern);
        error = error ? error : sift(sieve, &shape);
        ramie_arena_free(&shape.arena);
    }
    return sieve->strings.failed ? -ENOMEM : error;
}
