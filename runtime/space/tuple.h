/* A tuple, or a copy of a pattern, in one block: this header, its values, its extras, its text.
 *
 * The values begin with the columns, which are all that a space looks at. A list's columns are its
 * fields. A map's are the list of its sorted keys, and then their values, so that maps with the
 * same keys line up as lists with the same first field do. */
#pragma once

#include "space/epoch.h"
#include "space/measure.h"
#include "space/operations.h"

/* What few tuples have. */
typedef struct ramie_tuple_extras {
    ramie_value attachment;
    size_t shared_bytes;
    void (*release)(void *data); /* in the owner of adopted memory, which has no values */
    void *adopted;
    size_t share_count;
    ramie_buffer shares[];
} ramie_tuple_extras;

struct ramie_tuple {
    ramie_garbage garbage;
    size_t size; /* of the block */
    _Atomic uint32_t references;
    uint16_t length;
    uint8_t kind; /* a list or a map; a pattern may be RAMIE_KIND_ANY */
    bool has_predicate;
    ramie_tuple_extras *extras;

    /* These are the in-process space's. */
    struct ramie_term *lifetime; /* set before it is stored */
    uint32_t attempts;           /* written only by the holder of its lease */
    _Atomic uint32_t herald;     /* see audience.c */

    ramie_value columns[];
};

RAMIE_INLINE size_t ramie_column_count(unsigned kind, size_t length)
{
    return length + (kind == RAMIE_KIND_MAP && length);
}

/* The memory that it keeps in use. */
RAMIE_INLINE size_t ramie_tuple_weight(const ramie_tuple *tuple)
{
    return tuple->size + (tuple->extras ? tuple->extras->shared_bytes : 0);
}

/* Copies checked fields. Returns NULL when memory runs out. */
ramie_tuple *ramie_tuple_copy(ramie_fields fields, const ramie_measure *measure,
                              const void *attachment, size_t attachment_size);
RAMIE_SHARED ramie_tuple *ramie_pattern_copy(ramie_fields pattern);

/* Checks and copies. `options` may be NULL. */
RAMIE_INLINE int ramie_tuple_make(ramie_tuple **tuple, ramie_fields fields,
                                  const ramie_write_options *options)
{
    ramie_measure measure;
    size_t attachment_size = options ? options->attachment_size : 0;
    int error = ramie_measure_fields(fields, false, &measure);
    if (ramie_unlikely(error))
        return error;
    if (ramie_unlikely(attachment_size) &&
        (!options->attachment || attachment_size > RAMIE_MAX_BYTES))
        return options->attachment ? -E2BIG : -EINVAL;
    ramie_tuple *copy =
        ramie_tuple_copy(fields, &measure, options ? options->attachment : NULL, attachment_size);
    if (ramie_unlikely(!copy))
        return -ENOMEM;
    *tuple = copy;
    return 0;
}

/* ramie_tuple_free(), for ramie_retire(). */
void ramie_tuple_discard(ramie_garbage *garbage);
