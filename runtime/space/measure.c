#include "space/measure.h"

typedef enum role {
    AS_KEY,
    AS_VALUE,
    AS_PATTERN
} role;

static int measure_items(const ramie_value *parent, role as, unsigned depth,
                         ramie_measure *measure);

static bool is_bound(const ramie_value *value)
{
    return value->kind == RAMIE_KIND_INTEGER || value->kind == RAMIE_KIND_DOUBLE ||
           (ramie_is_text(value) && value->kind != RAMIE_KIND_BLOB);
}

static bool has_order(const ramie_value *bounds)
{
    if (bounds[0].kind == RAMIE_KIND_NIL || bounds[1].kind == RAMIE_KIND_NIL)
        return is_bound(&bounds[0]) || is_bound(&bounds[1]);
    return is_bound(&bounds[0]) && is_bound(&bounds[1]) &&
           (bounds[0].kind == bounds[1].kind ||
            (!ramie_is_text(&bounds[0]) && !ramie_is_text(&bounds[1])));
}

static bool repeats_a_key(const ramie_value *map)
{
    ramie_keys keys = ramie_keys_open(map);
    bool repeats = false;
    for (size_t i = 1; !repeats && i < map->size; i++) {
        const ramie_value *key = &map->as.items[2 * i], *first = ramie_keys_find(&keys, key);
        repeats = first && first != key;
    }
    ramie_keys_close(&keys);
    return repeats;
}

static int measure_wildcard(const ramie_value *value, unsigned depth, ramie_measure *measure)
{
    switch (value->kind) {
    case RAMIE_KIND_ANY:
    case RAMIE_KIND_TYPE:
        return 0;
    case RAMIE_KIND_SLOT:
        return value->as.pointer ? 0 : -EINVAL;
    case RAMIE_KIND_RANGE:
        if (value->size != 2 || !value->as.items || !has_order(value->as.items))
            return -EINVAL;
        return measure_items(value, AS_KEY, depth, measure);
    case RAMIE_KIND_PREDICATE:
        measure->values++;
        measure->has_predicate = true;
        return value->as.predicate && value->as.predicate->test ? 0 : -EINVAL;
    default:
        return -EINVAL;
    }
}

static int measure_value(const ramie_value *value, role as, unsigned depth, ramie_measure *measure)
{
    if (value->kind <= RAMIE_KIND_POINTER)
        return 0;
    if (ramie_is_text(value)) {
        measure->text_bytes += (size_t)value->size + 1;
        return value->as.text ? 0 : -EINVAL;
    }
    if (value->kind <= RAMIE_KIND_MAP)
        return depth == RAMIE_MAX_DEPTH ? -E2BIG : measure_items(value, as, depth + 1, measure);
    if (value->kind == RAMIE_KIND_OVERSIZED)
        return -E2BIG;
    if (value->kind == RAMIE_KIND_SHARED && as == AS_VALUE) {
        measure->shares++;
        measure->text_bytes += value->detail ? 0 : (size_t)value->size + 1;
        return 0;
    }
    return as == AS_PATTERN ? measure_wildcard(value, depth, measure) : -EINVAL;
}

static int measure_items(const ramie_value *parent, role as, unsigned depth, ramie_measure *measure)
{
    size_t count = ramie_item_count(parent);
    bool is_map = parent->kind == RAMIE_KIND_MAP;
    if (count && !parent->as.items)
        return -EINVAL;
    if ((measure->values += count) > RAMIE_MAX_VALUES)
        return -E2BIG;
    for (size_t i = 0; i < count; i++) {
        role item_as = is_map && i % 2 == 0 ? AS_KEY : as;
        int error = measure_value(&parent->as.items[i], item_as, depth, measure);
        if (error)
            return error;
    }
    return is_map && repeats_a_key(parent) ? -EINVAL : 0;
}

int ramie_measure_slowly(ramie_fields fields, bool is_pattern, ramie_measure *measure)
{
    *measure = (ramie_measure){};
    if (fields.kind == RAMIE_KIND_ANY && is_pattern)
        return 0;
    if (fields.kind != RAMIE_KIND_LIST && fields.kind != RAMIE_KIND_MAP)
        return fields.kind == RAMIE_KIND_OVERSIZED ? -E2BIG : -EINVAL;
    if (fields.size > RAMIE_MAX_FIELDS)
        return -E2BIG;
    int error = measure_items(&fields, is_pattern ? AS_PATTERN : AS_VALUE, 1, measure);
    for (size_t i = 0; !error && fields.kind == RAMIE_KIND_MAP && i < fields.size; i++)
        error = fields.as.items[2 * i].kind == RAMIE_KIND_STRING ? 0 : -EINVAL;
    return error;
}

int ramie_fields_check(ramie_fields fields)
{
    ramie_measure measure;
    return ramie_measure_fields(fields, false, &measure);
}

int ramie_pattern_check(ramie_fields pattern)
{
    ramie_tuple **whole;
    return ramie_pattern_prepare(&pattern, &whole);
}
