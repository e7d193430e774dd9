/* What the tests and the fuzzer ask of the two forms of a value. */
#pragma once

#include "remote/json.h"
#include "remote/packed.h"

#include <math.h>

/* Stricter than equality: the same kinds, order and bits, though any NaN is like another. */
static inline bool identical(ramie_value a, ramie_value b)
{
    if (a.kind != b.kind || a.size != b.size || a.detail != b.detail)
        return false;
    if (a.kind == RAMIE_KIND_DOUBLE && isnan(a.as.real))
        return isnan(b.as.real);
    if (a.kind >= RAMIE_KIND_BOOLEAN && a.kind <= RAMIE_KIND_DOUBLE)
        return a.as.integer == b.as.integer;
    if (a.kind >= RAMIE_KIND_STRING && a.kind <= RAMIE_KIND_BLOB)
        return memcmp(a.as.text, b.as.text, a.size) == 0;
    for (size_t i = 0; i < (size_t)a.size << (a.kind == RAMIE_KIND_MAP); i++)
        if (!identical(a.as.items[i], b.as.items[i]))
            return false;
    return true;
}

static inline bool is_copy(const ramie_tuple *tuple, ramie_fields fields, ramie_value attachment)
{
    ramie_value attached = ramie_tuple_attachment(tuple);
    return identical(ramie_tuple_fields(tuple), fields) && attached.size == attachment.size &&
           (!attached.size || memcmp(attached.as.text, attachment.as.text, attached.size) == 0);
}

/* Whether the tuple comes back from each form as it went in. */
static inline bool survives_both_forms(const ramie_tuple *tuple)
{
    ramie_output json = {}, packed = {};
    ramie_arena arena = {};
    ramie_value fields, attachment;
    bool survived =
        ramie_json_print_whole(&json, tuple) == 0 && !memchr(json.data, '\n', json.size) &&
        ramie_json_parse_tuple(json.data, json.size, &arena, &fields, &attachment, NULL) == 0 &&
        is_copy(tuple, fields, attachment) && ramie_pack_tuple(&packed, tuple) == 0 &&
        ramie_unpack(packed.data, packed.size, &arena, &fields, &attachment) == 0 &&
        is_copy(tuple, fields, attachment);
    ramie_output_free(&json);
    ramie_output_free(&packed);
    ramie_arena_free(&arena);
    return survived;
}
