#include "space/slots.h"

static ramie_tuple *owner_of(const ramie_value *value, ramie_tuple *tuple)
{
    for (size_t i = 0; tuple->extras && i < tuple->extras->share_count; i++) {
        if (tuple->extras->shares[i].data == value->as.text)
            return tuple->extras->shares[i].owner;
    }
    return tuple;
}

static void fill_slot(void *slot, const ramie_value *value, ramie_tuple *tuple)
{
    if (value->kind == RAMIE_KIND_BOOLEAN)
        *(bool *)slot = value->as.integer;
    else if (value->kind == RAMIE_KIND_INTEGER)
        *(int64_t *)slot = value->as.integer;
    else if (value->kind == RAMIE_KIND_DOUBLE)
        *(double *)slot = value->as.real;
    else if (value->kind == RAMIE_KIND_POINTER)
        *(void **)slot = value->as.pointer;
    else if (ramie_is_text(value))
        *(ramie_buffer *)slot =
            (ramie_buffer){value->as.text, value->size, ramie_tuple_retain(owner_of(value, tuple))};
}

static void fill_map(const ramie_value *pattern, const ramie_value *map, ramie_tuple *tuple)
{
    ramie_keys keys = ramie_keys_open(map);
    for (size_t i = 0; i < 2 * (size_t)pattern->size; i += 2) {
        const ramie_value *item = &pattern->as.items[i + 1];
        if (item->kind >= RAMIE_KIND_LIST)
            ramie_fill_slowly(item, ramie_keys_find(&keys, item - 1) + 1, tuple);
    }
    ramie_keys_close(&keys);
}

void ramie_fill_slowly(const ramie_value *pattern, const ramie_value *value, ramie_tuple *tuple)
{
    if (pattern->kind == RAMIE_KIND_SLOT)
        fill_slot(pattern->as.pointer, value, tuple);
    else if (pattern->kind == RAMIE_KIND_MAP)
        fill_map(pattern, value, tuple);
    for (size_t i = 0; pattern->kind == RAMIE_KIND_LIST && i < pattern->size; i++)
        ramie_fill_slowly(&pattern->as.items[i], &value->as.items[i], tuple);
}

void ramie_request_fill(const ramie_request *request, ramie_tuple *tuple)
{
    ramie_fill(request, tuple);
}

int ramie_tuple_match(ramie_tuple *tuple, ramie_fields pattern)
{
    ramie_request request = {.pattern = pattern};
    int error = tuple ? ramie_pattern_prepare(&request.pattern, &request.whole) : -EINVAL;
    if (error)
        return error;
    ramie_fields fields = ramie_tuple_fields(tuple);
    if ((fields.size || request.pattern.size) && !ramie_matches(&fields, &request.pattern))
        return 0;
    ramie_request_fill(&request, tuple);
    return 1;
}
