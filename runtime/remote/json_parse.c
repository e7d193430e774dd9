/* From JSON to values: the text is parsed as it stands, and tagged objects are then replaced. */
#include "remote/json.h"
#include "remote/json_syntax.h"
#include "remote/json_tags.h"

#include <math.h>
#include <resolv.h>

static const struct {
    const char *name, *wants;
} tags[RAMIE_TAG_NONE] = {
    [RAMIE_TAG_STRING] = {"$string", "a string or {\"$bytes\":...}"},
    [RAMIE_TAG_SYMBOL] = {"$symbol", "a string or {\"$bytes\":...}"},
    [RAMIE_TAG_BYTES] = {"$bytes", "a string in base64"},
    [RAMIE_TAG_BLOB] = {"$blob", "a string in base64"},
    [RAMIE_TAG_DOUBLE] = {"$double", "\"inf\", \"-inf\" or \"nan\""},
    [RAMIE_TAG_MAP] = {"$map", "a list of [key,value] pairs"},
    [RAMIE_TAG_SYMBOLS] = {"$symbols", "an object"},
    [RAMIE_TAG_TUPLE] = {"$tuple", "\"$attachment\" beside it, around a whole tuple"},
    [RAMIE_TAG_ATTACHMENT] = {"$attachment", "a string in base64, and \"$tuple\" beside it"},
    [RAMIE_TAG_TYPE] = {"$type", "nil, boolean, integer, double, number, string, symbol, bytes, "
                                 "blob, list or map, or a list of those"},
    [RAMIE_TAG_RANGE] = {"$range", "a list of two bounds"},
    [RAMIE_TAG_BELOW] = {"$below", "a list of two bounds"},
};

static const struct {
    const char *name;
    unsigned kinds;
} types[] = {
    {"nil", 1U << RAMIE_KIND_NIL},
    {"boolean", 1U << RAMIE_KIND_BOOLEAN},
    {"integer", 1U << RAMIE_KIND_INTEGER},
    {"double", 1U << RAMIE_KIND_DOUBLE},
    {"number", 1U << RAMIE_KIND_INTEGER | 1U << RAMIE_KIND_DOUBLE},
    {"string", 1U << RAMIE_KIND_STRING},
    {"symbol", 1U << RAMIE_KIND_SYMBOL},
    {"bytes", 1U << RAMIE_KIND_BYTES},
    {"blob", 1U << RAMIE_KIND_BLOB},
    {"list", 1U << RAMIE_KIND_LIST},
    {"map", 1U << RAMIE_KIND_MAP},
};

typedef struct parser {
    ramie_arena *arena;
    ramie_problem *problem;
} parser;

static bool spells(const ramie_value *value, const char *text)
{
    return value->kind == RAMIE_KIND_STRING && value->size == strlen(text) &&
           memcmp(value->as.text, text, value->size) == 0;
}

ramie_json_tag ramie_json_tag_of(const ramie_value *key)
{
    if (key->size > 0 && key->as.text[0] == '$')
        for (ramie_json_tag tag = 0; tag < RAMIE_TAG_NONE; tag++)
            if (spells(key, tags[tag].name))
                return tag;
    return RAMIE_TAG_NONE;
}

static ramie_value *items_of(const ramie_value *value)
{
    return (ramie_value *)value->as.items;
}

static bool is_pair(const ramie_value *value)
{
    return value->kind == RAMIE_KIND_LIST && value->size == 2;
}

static int misused(const parser *in, ramie_json_tag tag)
{
    return ramie_fail(in->problem, -EINVAL, "\"%s\" needs %s", tags[tag].name, tags[tag].wants);
}

static int out_of_memory(const parser *in)
{
    return ramie_fail(in->problem, -ENOMEM, "out of memory");
}

static int decode_base64(const parser *in, ramie_json_tag tag, ramie_value text, ramie_value *value)
{
    if (text.kind != RAMIE_KIND_STRING || text.size > INT_MAX || memchr(text.as.text, 0, text.size))
        return misused(in, tag);
    char *terminated = ramie_arena_alloc(in->arena, text.size + 1);
    unsigned char *bytes = ramie_arena_alloc(in->arena, text.size);
    if (!terminated || !bytes)
        return out_of_memory(in);
    *(char *)mempcpy(terminated, text.as.text, text.size) = 0;
    int size = b64_pton(terminated, bytes, text.size);
    if (size < 0)
        return misused(in, tag);
    *value = ramie_text(tag == RAMIE_TAG_BLOB ? RAMIE_KIND_BLOB : RAMIE_KIND_BYTES, bytes, size);
    return 0;
}

static unsigned kinds_named(const ramie_value *name)
{
    for (size_t i = 0; i < RAMIE_COUNT_OF(types); i++)
        if (spells(name, types[i].name))
            return types[i].kinds;
    return 0;
}

static int resolve_type(const parser *in, ramie_value names, ramie_value *value)
{
    bool several = names.kind == RAMIE_KIND_LIST && names.size > 0;
    unsigned all = 0;
    for (size_t i = 0; i < (several ? names.size : 1); i++) {
        unsigned kinds = kinds_named(several ? &names.as.items[i] : &names);
        if (!kinds)
            return misused(in, RAMIE_TAG_TYPE);
        all |= kinds;
    }
    *value = all == 1U << RAMIE_KIND_NIL ? ramie_nil() : ramie_any_of(all);
    return 0;
}

static int resolve(const parser *in, ramie_value *value, bool null_is_any);

static int resolve_items(const parser *in, const ramie_value *value, bool null_is_any)
{
    bool is_map = value->kind == RAMIE_KIND_MAP;
    for (size_t i = 0; i < (size_t)value->size << is_map; i++) {
        ramie_value *item = &items_of(value)[i];
        bool is_key = is_map && i % 2 == 0;
        if (item->kind == RAMIE_KIND_NIL || item->kind >= RAMIE_KIND_LIST) {
            int result = resolve(in, item, null_is_any && !is_key);
            if (result < 0)
                return result;
        }
    }
    return 0;
}

static int resolve_pairs(const parser *in, ramie_value pairs, ramie_value *value, bool null_is_any)
{
    if (pairs.kind != RAMIE_KIND_LIST)
        return misused(in, RAMIE_TAG_MAP);
    ramie_value *items = ramie_arena_alloc(in->arena, sizeof *items * 2 * pairs.size);
    if (!items)
        return out_of_memory(in);
    for (size_t i = 0; i < pairs.size; i++) {
        if (!is_pair(&pairs.as.items[i]))
            return misused(in, RAMIE_TAG_MAP);
        memcpy(&items[2 * i], pairs.as.items[i].as.items, 2 * sizeof *items);
    }
    *value = ramie_map(items, pairs.size);
    return resolve_items(in, value, null_is_any);
}

static int resolve_tagged(const parser *in, ramie_json_tag tag, ramie_value *value,
                          bool null_is_any)
{
    ramie_value inner = value->as.items[1];
    switch (tag) {
    case RAMIE_TAG_STRING:
    case RAMIE_TAG_SYMBOL: {
        int result = resolve(in, &inner, false);
        if (result < 0)
            return result;
        if (inner.kind != RAMIE_KIND_STRING && inner.kind != RAMIE_KIND_BYTES)
            break;
        *value = inner;
        value->kind = tag == RAMIE_TAG_STRING ? RAMIE_KIND_STRING : RAMIE_KIND_SYMBOL;
        return 0;
    }
    case RAMIE_TAG_BYTES:
    case RAMIE_TAG_BLOB:
        return decode_base64(in, tag, inner, value);
    case RAMIE_TAG_DOUBLE:
        if (spells(&inner, "nan"))
            *value = ramie_double(NAN);
        else if (spells(&inner, "inf") || spells(&inner, "-inf"))
            *value = ramie_double(inner.as.text[0] == '-' ? -INFINITY : INFINITY);
        else
            break;
        return 0;
    case RAMIE_TAG_MAP:
        return resolve_pairs(in, inner, value, null_is_any);
    case RAMIE_TAG_SYMBOLS:
        if (inner.kind != RAMIE_KIND_MAP)
            break;
        for (size_t i = 0; i < inner.size; i++)
            items_of(&inner)[2 * i].kind = RAMIE_KIND_SYMBOL;
        *value = inner;
        return resolve_items(in, value, null_is_any);
    case RAMIE_TAG_TYPE:
        return resolve_type(in, inner, value);
    case RAMIE_TAG_RANGE:
    case RAMIE_TAG_BELOW:
        if (!is_pair(&inner))
            break;
        *value = ramie_range(inner.as.items, tag == RAMIE_TAG_BELOW);
        return resolve_items(in, &inner, false);
    default:
        break;
    }
    return misused(in, tag);
}

static int resolve(const parser *in, ramie_value *value, bool null_is_any)
{
    if (value->kind == RAMIE_KIND_NIL && null_is_any)
        *value = RAMIE_ANY;
    if (value->kind == RAMIE_KIND_MAP && value->size == 1) {
        ramie_json_tag tag = ramie_json_tag_of(value->as.items);
        if (tag != RAMIE_TAG_NONE)
            return resolve_tagged(in, tag, value, null_is_any);
    }
    bool has_items = value->kind == RAMIE_KIND_LIST || value->kind == RAMIE_KIND_MAP;
    return has_items ? resolve_items(in, value, null_is_any) : 0;
}

/* Takes {"$tuple":...,"$attachment":...} apart, in either order, and leaves anything else alone. */
static int unwrap(const parser *in, ramie_value *value, ramie_value *attachment)
{
    if (value->kind != RAMIE_KIND_MAP || value->size != 2)
        return 0;
    const ramie_value *items = value->as.items;
    size_t tuple = ramie_json_tag_of(&items[0]) == RAMIE_TAG_TUPLE ? 0 : 2, other = 2 - tuple;
    if (ramie_json_tag_of(&items[tuple]) != RAMIE_TAG_TUPLE ||
        ramie_json_tag_of(&items[other]) != RAMIE_TAG_ATTACHMENT)
        return 0;
    *value = items[tuple + 1];
    return decode_base64(in, RAMIE_TAG_ATTACHMENT, items[other + 1], attachment);
}

int ramie_json_parse(const char *text, size_t size, ramie_arena *arena, bool is_pattern,
                     ramie_value *value, ramie_value *attachment, ramie_problem *problem)
{
    /* Some editors begin a file with a byte order mark. */
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const char *reason;
    int result = ramie_json_read(text + mark, size - mark, arena, value, &reason);
    if (result < 0)
        return ramie_fail(problem, result, "bad JSON: %s", reason);
    const parser in = {arena, problem};
    ramie_value ignored;
    attachment = attachment ? attachment : &ignored;
    *attachment = ramie_bytes(NULL, 0);
    if (result == 0 && !is_pattern)
        return 0;
    result = unwrap(&in, value, attachment);
    return result < 0 ? result : resolve(&in, value, is_pattern);
}

static bool precedes_value(char letter)
{
    return (letter == ',') | (letter == ':') | (letter == '[') | (letter == '{');
}

size_t ramie_json_cost(const char *text, size_t size)
{
    enum {
        /* The parser's copy of the text and of its strings, ours, and base64's. */
        A_BYTE = 4,
        /* The parser's index and tape, and a ramie_value. */
        A_VALUE = 48,
        /* A loop of a fixed length is vectorised. */
        BLOCK = 128
    };
    size_t values = 1 + size % BLOCK;
    for (size_t at = 0; size - at >= BLOCK; at += BLOCK) {
        uint8_t in_block = 0;
        for (size_t i = 0; i < BLOCK; i++)
            in_block += precedes_value(text[at + i]);
        values += in_block;
    }
    return A_BYTE * size + A_VALUE * values;
}

int ramie_json_explain(int error, bool is_pattern, ramie_problem *problem)
{
    if (error == -EINVAL && is_pattern)
        return ramie_fail(problem, error,
                          "a pattern is an array, an object or null, with no key twice, and the "
                          "bounds of a range are two numbers or two strings");
    if (error == -EINVAL)
        return ramie_fail(problem, error,
                          "a tuple is an array or an object, with no key twice and no "
                          "\"$type\", \"$range\" or \"$below\"");
    return error < 0 ? ramie_fail(problem, error, "%s", ramie_error_text(error)) : error;
}

int ramie_json_parse_tuple(const char *text, size_t size, ramie_arena *arena, ramie_fields *tuple,
                           ramie_value *attachment, ramie_problem *problem)
{
    int result = ramie_json_parse(text, size, arena, false, tuple, attachment, problem);
    return result < 0 ? result : ramie_json_explain(ramie_fields_check(*tuple), false, problem);
}

int ramie_json_parse_pattern(const char *text, size_t size, ramie_arena *arena,
                             ramie_fields *pattern, ramie_problem *problem)
{
    int result = ramie_json_parse(text, size, arena, true, pattern, NULL, problem);
    return result < 0 ? result : ramie_json_explain(ramie_pattern_check(*pattern), true, problem);
}
