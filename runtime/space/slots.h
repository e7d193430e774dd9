/* Hands a tuple that matched to the slots of its pattern. Nothing here can fail, so a tuple that
 * has been taken always reaches its taker. */
#pragma once

#include "space/tuple.h"

void ramie_fill_slowly(const ramie_value *pattern, const ramie_value *value, ramie_tuple *tuple);

RAMIE_INLINE void ramie_fill(const ramie_request *request, ramie_tuple *tuple)
{
    const ramie_fields *pattern = &request->pattern;
    if (ramie_likely(pattern->kind == RAMIE_KIND_LIST && !request->fills_no_slot)) {
        for (size_t i = 0; i < pattern->size; i++) {
            const ramie_value *item = &pattern->as.items[i];
            if (item->kind == RAMIE_KIND_SLOT && item->detail == 1U << RAMIE_KIND_INTEGER)
                *(int64_t *)item->as.pointer = tuple->columns[i].as.integer;
            else if (item->kind >= RAMIE_KIND_LIST && item->kind != RAMIE_KIND_ANY)
                ramie_fill_slowly(item, &tuple->columns[i], tuple);
        }
    } else if (!request->fills_no_slot) {
        ramie_fields fields = ramie_tuple_fields(tuple);
        ramie_fill_slowly(pattern, &fields, tuple);
    }
    if (request->tuple)
        *request->tuple = ramie_tuple_retain(tuple);
    if (request->whole && request->whole != request->tuple)
        *request->whole = ramie_tuple_retain(tuple);
}
