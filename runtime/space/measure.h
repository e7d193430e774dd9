/* Checks tuples and patterns, and measures what a copy needs. Nothing else looks at unchecked ones.
 */
#pragma once

#include "space/value.h"

typedef struct ramie_measure {
    size_t values;     /* at every depth; a predicate takes the room of two */
    size_t text_bytes; /* with a NUL for each */
    size_t shares;     /* of buffers */
    bool has_predicate;
} ramie_measure;

int ramie_measure_slowly(ramie_fields fields, bool is_pattern, ramie_measure *measure);

/* Returns 0, -EINVAL or -E2BIG. A pattern has lost its ramie_into_tuple() already. */
RAMIE_INLINE int ramie_measure_fields(ramie_fields fields, bool is_pattern, ramie_measure *measure)
{
    if (fields.kind != RAMIE_KIND_LIST || fields.size > RAMIE_MAX_FIELDS || !fields.as.items)
        return ramie_measure_slowly(fields, is_pattern, measure);
    size_t text_bytes = 0;
    for (size_t i = 0; i < fields.size; i++) {
        const ramie_value *value = &fields.as.items[i];
        if (value->kind <= RAMIE_KIND_POINTER)
            continue;
        if (ramie_is_text(value) && value->as.text)
            text_bytes += (size_t)value->size + 1;
        else if (!is_pattern || (value->kind != RAMIE_KIND_ANY &&
                                 (value->kind != RAMIE_KIND_SLOT || !value->as.pointer)))
            return ramie_measure_slowly(fields, is_pattern, measure);
    }
    *measure = (ramie_measure){.values = fields.size, .text_bytes = text_bytes};
    return 0;
}

/* Takes a last ramie_into_tuple() off `*pattern`, leaves its slot or NULL in `*whole`, and checks
 * the rest. */
RAMIE_INLINE int ramie_pattern_prepare(ramie_fields *pattern, ramie_tuple ***whole)
{
    *whole = NULL;
    if (pattern->kind == RAMIE_KIND_LIST && pattern->size && pattern->as.items) {
        const ramie_value *last = &pattern->as.items[pattern->size - 1];
        if (last->kind == RAMIE_KIND_WHOLE && (*whole = last->as.pointer))
            pattern->size--;
    }
    ramie_measure measure;
    return ramie_measure_fields(*pattern, true, &measure);
}
