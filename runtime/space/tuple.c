#include "space/tuple.h"

#include <stdlib.h>

static_assert(sizeof(ramie_predicate) <= sizeof(ramie_value), "a predicate is kept as a value");

/* The parts of a new block that are still to be filled. */
typedef struct copier {
    ramie_value *values;
    char *text;
    ramie_tuple_extras *extras;
} copier;

RAMIE_INLINE const char *copy_text(copier *to, const char *text, size_t size)
{
    char *copy = to->text;
    if (size > 16) {
        memcpy(copy, text, size);
    } else if (size >= 8) {
        memcpy(copy, text, 8);
        memcpy(copy + size - 8, text + size - 8, 8);
    } else if (size >= 4) {
        memcpy(copy, text, 4);
        memcpy(copy + size - 4, text + size - 4, 4);
    } else if (size) {
        copy[0] = text[0];
        copy[size / 2] = text[size / 2];
        copy[size - 1] = text[size - 1];
    }
    copy[size] = '\0';
    to->text += size + 1;
    return copy;
}

static ramie_value copy_shared(copier *to, const ramie_value *value)
{
    const ramie_buffer *buffer = value->as.pointer;
    if (!value->detail || !to->extras)
        return ramie_bytes(copy_text(to, buffer->data, value->size), value->size);
    to->extras->shares[to->extras->share_count++] = *buffer;
    to->extras->shared_bytes += value->size;
    ramie_tuple_retain(buffer->owner);
    return ramie_bytes(buffer->data, value->size);
}

static void copy_contents(copier *to, ramie_value *value);

RAMIE_INLINE void copy_items(copier *to, ramie_value *copies, const ramie_value *items,
                             size_t count)
{
    for (size_t i = 0; i < count; i++) {
        /* Member by member, as the caller has just written them: a wider load would stall. */
        copies[i].kind = items[i].kind;
        copies[i].detail = items[i].detail;
        copies[i].size = items[i].size;
        if (ramie_is_text(&items[i])) {
            copies[i].as.text = copy_text(to, items[i].as.text, items[i].size);
            continue;
        }
        copies[i].as = items[i].as;
        if (ramie_unlikely(items[i].kind > RAMIE_KIND_POINTER))
            copy_contents(to, &copies[i]);
    }
}

/* Makes a value point to copies of what it points to. */
static void copy_contents(copier *to, ramie_value *value)
{
    size_t count = ramie_item_count(value);
    if (value->kind == RAMIE_KIND_SHARED) {
        *value = copy_shared(to, value);
    } else if (value->kind == RAMIE_KIND_PREDICATE) {
        value->as.predicate = memcpy(to->values++, value->as.predicate, sizeof(ramie_predicate));
    } else if (count || value->kind <= RAMIE_KIND_MAP) {
        ramie_value *copies = to->values;
        to->values += count;
        copy_items(to, copies, value->as.items, count);
        value->as.items = copies;
    }
}

static int compare_keys(const void *first, const void *second)
{
    return ramie_compare_text(first, second);
}

/* A map's values are its columns, its sorted keys, and its pairs in the order written. */
static void copy_map(copier *to, ramie_value *columns, ramie_fields map)
{
    size_t length = map.size;
    ramie_value *keys = columns + 1 + length;
    to->values = keys + length;
    copy_contents(to, &map);
    /* While they are sorted, each key notes the place of its pair. */
    for (size_t i = 0; i < length; i++) {
        keys[i] = map.as.items[2 * i];
        keys[i].detail = (uint16_t)i;
    }
    qsort(keys, length, sizeof *keys, compare_keys);
    columns[0] = ramie_list(keys, length);
    for (size_t i = 0; i < length; i++) {
        columns[1 + i] = map.as.items[2 * keys[i].detail + 1];
        keys[i].detail = 0;
    }
}

RAMIE_INLINE ramie_tuple *allocate(size_t values, size_t extras_size, size_t text_bytes)
{
    size_t size = sizeof(ramie_tuple) + values * sizeof(ramie_value) + extras_size + text_bytes;
    ramie_tuple *tuple = ramie_pool_alloc(size);
    if (ramie_unlikely(!tuple))
        return NULL;
    *tuple = (ramie_tuple){.size = size, .references = 1};
    if (extras_size) {
        tuple->extras = (ramie_tuple_extras *)(tuple->columns + values);
        *tuple->extras = (ramie_tuple_extras){.attachment = ramie_bytes(NULL, 0)};
    }
    return tuple;
}

ramie_tuple *ramie_tuple_copy(ramie_fields fields, const ramie_measure *measure,
                              const void *attachment, size_t attachment_size)
{
    size_t length = fields.kind == RAMIE_KIND_ANY ? 0 : fields.size;
    bool has_keys = fields.kind == RAMIE_KIND_MAP && length;
    size_t values = measure->values + (has_keys ? 2 * length + 1 : 0);
    size_t extras_size = 0, text_bytes = measure->text_bytes;
    if (ramie_unlikely(measure->shares || attachment_size)) {
        extras_size = sizeof(ramie_tuple_extras) + measure->shares * sizeof(ramie_buffer);
        text_bytes += attachment_size + 1;
    }
    ramie_tuple *tuple = allocate(values, extras_size, text_bytes);
    if (ramie_unlikely(!tuple))
        return NULL;
    tuple->length = (uint16_t)length;
    tuple->kind = (uint8_t)fields.kind;
    tuple->has_predicate = measure->has_predicate;
    copier to = {tuple->columns + length, (char *)(tuple->columns + values) + extras_size,
                 tuple->extras};
    if (ramie_unlikely(has_keys))
        copy_map(&to, tuple->columns, fields);
    else
        copy_items(&to, tuple->columns, fields.as.items, length);
    if (ramie_unlikely(attachment_size))
        to.extras->attachment =
            ramie_bytes(copy_text(&to, attachment, attachment_size), attachment_size);
    return tuple;
}

ramie_tuple *ramie_pattern_copy(ramie_fields pattern)
{
    ramie_measure measure;
    if (ramie_measure_fields(pattern, true, &measure))
        return NULL;
    return ramie_tuple_copy(pattern, &measure, NULL, 0);
}

int ramie_tuple_new_with(ramie_tuple **tuple, ramie_fields fields, const void *attachment,
                         size_t attachment_size)
{
    ramie_write_options options = {.attachment = attachment, .attachment_size = attachment_size};
    return tuple ? ramie_tuple_make(tuple, fields, &options) : -EINVAL;
}

int ramie_tuple_new(ramie_tuple **tuple, ramie_fields fields)
{
    return ramie_tuple_new_with(tuple, fields, NULL, 0);
}

ramie_tuple *ramie_tuple_retain(ramie_tuple *tuple)
{
    ramie_fetch_add(&tuple->references, 1, relaxed);
    return tuple;
}

static void free_extras(ramie_tuple_extras *extras)
{
    for (size_t i = 0; i < extras->share_count; i++)
        ramie_buffer_free(&extras->shares[i]);
    if (extras->release)
        extras->release(extras->adopted);
}

RAMIE_INLINE void unreference(ramie_tuple *tuple)
{
    /* Acquire and release: every holder's use comes before the last one's freeing. A sole holder
     * has nobody to race with. */
    if (ramie_load(&tuple->references, acquire) != 1 &&
        ramie_fetch_sub(&tuple->references, 1, acq_rel) != 1)
        return;
    if (ramie_unlikely(tuple->extras))
        free_extras(tuple->extras);
    ramie_pool_free(tuple, tuple->size);
}

void ramie_tuple_free(ramie_tuple *tuple)
{
    if (tuple)
        unreference(tuple);
}

void ramie_tuple_discard(ramie_garbage *garbage)
{
    unreference(ramie_container_of(garbage, ramie_tuple, garbage));
}

void ramie_tuples_free(ramie_tuple **tuples, size_t count)
{
    for (size_t i = 0; tuples && i < count; i++)
        ramie_tuple_free(tuples[i]);
    free(tuples);
}

ramie_fields ramie_tuple_fields(const ramie_tuple *tuple)
{
    size_t skipped = tuple->kind == RAMIE_KIND_MAP && tuple->length ? 2 * tuple->length + 1 : 0;
    return ramie_value_make(tuple->kind, 0, tuple->length, tuple->columns + skipped);
}

const ramie_value *ramie_tuple_field(const ramie_tuple *tuple, size_t index)
{
    if (index >= tuple->length)
        return NULL;
    return ramie_tuple_fields(tuple).as.items +
           (tuple->kind == RAMIE_KIND_MAP ? 2 * index + 1 : index);
}

ramie_value ramie_tuple_attachment(const ramie_tuple *tuple)
{
    return tuple->extras ? tuple->extras->attachment : ramie_bytes(NULL, 0);
}

int ramie_buffer_adopt(ramie_buffer *buffer, void *data, size_t size, void (*release)(void *data))
{
    if (!buffer || !data)
        return -EINVAL;
    if (size > RAMIE_MAX_BYTES)
        return -E2BIG;
    ramie_tuple *owner = allocate(0, sizeof(ramie_tuple_extras), 0);
    if (!owner)
        return -ENOMEM;
    owner->extras->release = release;
    owner->extras->adopted = data;
    *buffer = (ramie_buffer){data, size, owner};
    return 0;
}

ramie_value ramie_shared_bytes(const ramie_buffer *buffer)
{
    if (!buffer || !buffer->owner)
        return ramie_value_make(RAMIE_KIND_INVALID, 0, 0, NULL);
    /* Bytes inside a tuple that shares others are copied, or each stage of a pipeline could keep
     * all of the earlier ones alive. */
    bool shareable = !buffer->owner->extras || !buffer->owner->extras->share_count;
    return ramie_value_make((ramie_kind)RAMIE_KIND_SHARED, shareable, buffer->size, buffer);
}

void ramie_buffer_free(ramie_buffer *buffer)
{
    if (!buffer)
        return;
    ramie_tuple_free(buffer->owner);
    *buffer = (ramie_buffer){};
}
