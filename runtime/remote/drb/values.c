#include "remote/drb/values.h"

#include "remote/drb/fault.h"
#include "remote/drb/number.h"

enum {
    SMALL_GRAPH = 64 * 1024
};

uint16_t ramie_ruby_subclass_mark(const ramie_ruby *name)
{
    uint64_t hash = ramie_value_hash(ramie_bytes(name->as.bytes, name->size), 0);
    return (uint16_t)(RAMIE_RUBY_WAS_SUBCLASS + hash % (UINT16_MAX - RAMIE_RUBY_WAS_SUBCLASS));
}

/* Only the last prefix can tell, since Ruby writes the modules first. */
static const ramie_ruby *subclass_of(const ramie_ruby *object, ramie_drb_arena *arena)
{
    const ramie_ruby_prefix *last = object->extras ? object->extras->prefixes : NULL;
    while (last && last->next && ramie_drb_charge(arena, sizeof *last))
        last = last->next;
    return last && last->tag == 'C' && ramie_drb_charge(arena, last->name->size) ? last->name
                                                                                 : NULL;
}

static int to_blob(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value)
{
    mapper->has_forgotten = true;
    return ramie_marshal_canonical(mapper->arena, object, value);
}

static int to_text(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value)
{
    if (!ramie_drb_charge(mapper->arena,
                          object->size + (object->extras ? object->extras->variables_size : 0)))
        return mapper->arena->error;
    bool is_symbol = object->type == RAMIE_RUBY_SYMBOL;
    ramie_kind kind = is_symbol ? RAMIE_KIND_SYMBOL : RAMIE_KIND_STRING;
    if (object->encoding == RAMIE_RUBY_UTF8) {
        *value = ramie_text(kind, object->as.bytes, object->size);
    } else if (ramie_ruby_is_ascii(object)) {
        *value = ramie_text(kind, object->as.bytes, object->size);
        mapper->has_forgotten |= !is_symbol;
    } else if (!is_symbol && object->encoding != RAMIE_RUBY_NAMED) {
        *value = ramie_bytes(object->as.bytes, object->size);
        mapper->has_forgotten |= object->encoding != RAMIE_RUBY_BINARY;
    } else {
        return to_blob(mapper, object, value);
    }
    return 0;
}

static int to_key(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value)
{
    bool was_in_key = mapper->in_key;
    mapper->in_key = true;
    int error = ramie_ruby_to_value(mapper, object, value);
    mapper->in_key = was_in_key;
    return error;
}

/* A tuple's keys must be strings, whatever their encoding. */
static int to_tuple_key(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value)
{
    if (object->type != RAMIE_RUBY_STRING)
        return RAMIE_DRB_BAD_KEY;
    int error = ramie_ruby_to_value(mapper, object, value);
    mapper->has_forgotten |= !error && value->kind != RAMIE_KIND_STRING;
    *value = ramie_text(RAMIE_KIND_STRING, object->as.bytes, object->size);
    return error;
}

typedef int converter(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value);

static int convert_items(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value,
                         converter *for_key, converter *for_item)
{
    bool is_hash = ramie_ruby_is_hash(object);
    size_t count = is_hash ? object->size & ~1U : object->size;
    ramie_value *items = ramie_drb_allocate(mapper->arena, count * sizeof *items);
    if (!items)
        return mapper->arena->error;
    int error = 0;
    bool was_open = object->is_open;
    object->is_open = true;
    mapper->depth++;
    for (size_t i = 0; i < count && !error; i++)
        error =
            (is_hash && i % 2 == 0 ? for_key : for_item)(mapper, object->as.items[i], &items[i]);
    mapper->depth--;
    object->is_open = was_open;
    mapper->has_forgotten |= object->extras || count != object->size;
    *value = is_hash ? ramie_map(items, count / 2) : ramie_list(items, count);
    return error;
}

/* Ruby tells apart keys that the space cannot: NaNs, and objects of the same contents. */
static bool has_clashing_keys(ramie_value map)
{
    bool may_clash = false;
    for (size_t i = 0; i < map.size; i++) {
        ramie_kind kind = map.as.items[2 * i].kind;
        may_clash |= kind == RAMIE_KIND_DOUBLE || kind >= RAMIE_KIND_BYTES;
    }
    return may_clash && ramie_fields_check(RAMIE_TUPLE(map)) == -EINVAL;
}

static int to_container(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value,
                        const ramie_ruby *subclass)
{
    bool by_identity = ramie_ruby_spells(subclass, RAMIE_RUBY_SYMBOL, "Hash");
    if (object->is_open || mapper->depth >= RAMIE_MAX_DEPTH || by_identity)
        return to_blob(mapper, object, value);
    int error = convert_items(mapper, object, value, to_key, ramie_ruby_to_value);
    if (!error && value->kind == RAMIE_KIND_MAP && has_clashing_keys(*value))
        return to_blob(mapper, object, value);
    return error;
}

int ramie_ruby_to_value(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *value)
{
    const ramie_ruby *subclass = subclass_of(object, mapper->arena);
    mapper->has_forgotten |= object->extras != NULL;
    int error;
    switch (object->type) {
    case RAMIE_RUBY_NIL:
        *value = ramie_nil();
        return 0;
    case RAMIE_RUBY_TRUE:
    case RAMIE_RUBY_FALSE:
        *value = ramie_boolean(object->type == RAMIE_RUBY_TRUE);
        return 0;
    case RAMIE_RUBY_STRING:
    case RAMIE_RUBY_SYMBOL:
        error = to_text(mapper, object, value);
        break;
    case RAMIE_RUBY_ARRAY:
    case RAMIE_RUBY_HASH:
    case RAMIE_RUBY_HASH_WITH_DEFAULT:
        error = to_container(mapper, object, value, subclass);
        break;
    default:
        /* Among keys, 1r is not 1. */
        if (!ramie_ruby_to_number(object, value) || (value->detail && mapper->in_key))
            return to_blob(mapper, object, value);
        mapper->has_forgotten |= value->detail != RAMIE_RUBY_PLAIN;
        return 0;
    }
    mapper->has_forgotten |= object->is_seen && object->type != RAMIE_RUBY_SYMBOL;
    object->is_seen = true;
    if (!error && subclass && value->kind != RAMIE_KIND_BLOB)
        value->detail = ramie_ruby_subclass_mark(subclass);
    return error;
}

int ramie_ruby_unwrap_tuple(ramie_drb_arena *arena, ramie_ruby **tuple)
{
    ramie_ruby *object = *tuple;
    if (ramie_ruby_is(object, RAMIE_RUBY_OBJECT, "Rinda::Template") ||
        ramie_ruby_is(object, RAMIE_RUBY_OBJECT, "Rinda::Tuple"))
        object = ramie_ruby_field(object, "@tuple");
    if (!object)
        return RAMIE_DRB_NOT_A_TUPLE;
    bool is_struct = object->type == RAMIE_RUBY_STRUCT;
    if (!is_struct && object->type != RAMIE_RUBY_ARRAY && !ramie_ruby_is_hash(object))
        return RAMIE_DRB_NOT_A_TUPLE;
    /* `K` marks a Hash that was written as keyword arguments, and would be passed on as such. */
    if (is_struct || ramie_ruby_field(object, "K")) {
        ramie_ruby *plain = ramie_drb_copy(arena, object, sizeof *object, sizeof *object);
        if (!plain)
            return arena->error;
        plain->extras = NULL;
        if (is_struct) {
            plain->type = RAMIE_RUBY_ARRAY;
            plain->size /= 2;
            if (!(plain->as.items = ramie_drb_allocate(arena, plain->size * sizeof object)))
                return arena->error;
            for (size_t i = 0; i < plain->size; i++)
                plain->as.items[i] = object->as.items[2 * i + 1];
        }
        object = plain;
    }
    bool changed = object != *tuple;
    *tuple = object;
    return changed;
}

int ramie_ruby_to_fields(ramie_ruby_mapper *mapper, ramie_ruby *tuple, ramie_fields *fields,
                         converter *convert)
{
    if (mapper->depth >= RAMIE_MAX_DEPTH)
        return -ELOOP;
    int changed = ramie_ruby_unwrap_tuple(mapper->arena, &tuple);
    if (changed < 0)
        return changed;
    /* To the space, an empty map is the empty list. */
    mapper->has_forgotten |= ramie_ruby_is_hash(tuple) && !tuple->size;
    return convert_items(mapper, tuple, fields, to_tuple_key, convert);
}

ramie_ruby *ramie_ruby_unpack(ramie_drb_arena *arena, const ramie_value *value)
{
    ramie_ruby *object;
    if (value->kind == RAMIE_KIND_BLOB)
        return ramie_marshal_read(arena, value->as.text, value->size, &object) ? NULL : object;
    if (value->kind < RAMIE_KIND_STRING || value->kind > RAMIE_KIND_BYTES ||
        !(object = ramie_drb_allocate(arena, sizeof *object)))
        return NULL;
    *object = (ramie_ruby){
        .type = value->kind == RAMIE_KIND_SYMBOL ? RAMIE_RUBY_SYMBOL : RAMIE_RUBY_STRING,
        .encoding = value->kind == RAMIE_KIND_BYTES ? RAMIE_RUBY_BINARY : RAMIE_RUBY_UTF8,
        .size = value->size,
        .as.bytes = value->as.text};
    return object;
}

/* Writes the object of a stream, or returns false if the bytes are no stream. Its graph is freed at
 * once, so that a reply of many tuples needs memory only for its own bytes. */
static bool write_stream(ramie_marshal *out, ramie_value stream, bool only_tuple)
{
    ramie_drb_arena arena = {
        .allowance = out->arena->allowance, .credit = SMALL_GRAPH, .service = out->arena->service};
    ramie_ruby *object;
    int error = ramie_marshal_read(&arena, stream.as.text, stream.size, &object);
    bool fits =
        !error && (!only_tuple || object->type == RAMIE_RUBY_ARRAY || ramie_ruby_is_hash(object));

    if (fits)
        ramie_marshal_object(out, object);
    else if (arena.error && !out->error)
        out->error = arena.error;
    ramie_drb_arena_free(&arena);
    return fits;
}

void ramie_marshal_value(ramie_marshal *out, ramie_value value)
{

    ramie_ruby text = {.size = value.size, .as.bytes = value.as.text};
    switch (value.kind) {
    case RAMIE_KIND_BOOLEAN:
        ramie_marshal_tag(out, value.as.integer ? RAMIE_RUBY_TRUE : RAMIE_RUBY_FALSE);
        break;
    case RAMIE_KIND_INTEGER:
        ramie_marshal_integer(out, value.as.integer);
        break;
    case RAMIE_KIND_DOUBLE:
        ramie_marshal_float(out, value.as.real);
        break;
    case RAMIE_KIND_STRING:
        ramie_marshal_text(out, RAMIE_RUBY_STRING, RAMIE_RUBY_UTF8, value.as.text, value.size);
        break;
    case RAMIE_KIND_SYMBOL:
        ramie_marshal_text(out, RAMIE_RUBY_SYMBOL,
                           ramie_ruby_is_ascii(&text) ? RAMIE_RUBY_BINARY : RAMIE_RUBY_UTF8,
                           value.as.text, value.size);
        break;
    case RAMIE_KIND_BLOB:
    case RAMIE_KIND_BYTES:
        if (value.kind == RAMIE_KIND_BYTES || !write_stream(out, value, false))
            ramie_marshal_text(out, RAMIE_RUBY_STRING, RAMIE_RUBY_BINARY, value.as.text,
                               value.size);
        break;
    case RAMIE_KIND_LIST:
    case RAMIE_KIND_MAP:
        ramie_marshal_open(out, value.kind == RAMIE_KIND_MAP ? RAMIE_RUBY_HASH : RAMIE_RUBY_ARRAY);
        ramie_marshal_count(out, value.size);
        for (size_t i = 0; i < (size_t)value.size * (value.kind == RAMIE_KIND_MAP ? 2 : 1); i++)
            ramie_marshal_value(out, value.as.items[i]);
        break;
    default:
        ramie_marshal_tag(out, RAMIE_RUBY_NIL);
    }
}

void ramie_marshal_tuple(ramie_marshal *out, const ramie_tuple *tuple)
{
    ramie_value attachment = ramie_tuple_attachment(tuple);
    if (!attachment.size || !write_stream(out, attachment, true))
        ramie_marshal_value(out, ramie_tuple_fields(tuple));
}
