/* Writes Marshal streams.
 *
 * Invariant: `objects` and `symbols` count exactly the slots that a reader will have filled at this
 * point of the stream, whichever call wrote them, so graphs from several streams can share one. */
#include "remote/drb/marshal.h"

#include "remote/json_syntax.h"

#include <math.h>

enum {
    SMALLEST_BIGNUM = 1 << 30,
    TIME_IS_UTC = 0x40, /* in the fourth byte */
    TIME_SIZE = 8
};

void ramie_marshal_raw(ramie_marshal *out, const void *bytes, size_t size)
{
    if (out->error)
        return;
    if (!ramie_drb_charge(out->arena, size)) {
        out->error = out->arena->error;
        return;
    }
    ramie_output_add(&out->bytes, bytes, size);
    if (out->bytes.failed)
        out->error = -ENOMEM;
}

int ramie_marshal_finish(ramie_marshal *out, ramie_value *blob)
{
    size_t size = out->bytes.size;
    const char *copy = out->error ? NULL : ramie_drb_copy(out->arena, out->bytes.data, size, size);
    ramie_output_free(&out->bytes);
    *blob = ramie_blob(copy, copy ? size : 0);
    return copy ? 0 : out->error ? out->error : out->arena->error;
}

void ramie_marshal_begin(ramie_marshal *out)
{
    out->stream = ++out->arena->streams;
    out->objects = out->symbols = out->encoding_symbol = 0;
    ramie_marshal_raw(out, "\4\10", 2);
}

void ramie_marshal_tag(ramie_marshal *out, char tag)
{
    ramie_marshal_raw(out, &tag, 1);
}

void ramie_marshal_open(ramie_marshal *out, ramie_ruby_type type)
{
    ramie_marshal_tag(out, (char)type);
    ++*(type == RAMIE_RUBY_SYMBOL ? &out->symbols : &out->objects);
}

void ramie_marshal_count(ramie_marshal *out, int64_t count)
{
    if (count > -124 && count < 123) {
        ramie_marshal_tag(out, (char)(count + (count > 0 ? 5 : count < 0 ? -5 : 0)));
        return;
    }
    char bytes[1 + sizeof count];
    int width = 0;
    for (int64_t rest = count; rest != 0 && rest != -1; rest >>= 8)
        bytes[++width] = (char)rest;
    bytes[0] = (char)(count < 0 ? -width : width);
    ramie_marshal_raw(out, bytes, 1 + width);
}

static void write_bytes(ramie_marshal *out, const void *bytes, size_t size)
{
    ramie_marshal_count(out, (int64_t)size);
    ramie_marshal_raw(out, bytes, size);
}

void ramie_marshal_integer(ramie_marshal *out, int64_t integer)
{
    if (integer >= -SMALLEST_BIGNUM && integer < SMALLEST_BIGNUM) {
        ramie_marshal_tag(out, RAMIE_RUBY_FIXNUM);
        ramie_marshal_count(out, integer);
        return;
    }
    uint64_t magnitude = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    ramie_marshal_open(out, RAMIE_RUBY_BIGNUM);
    ramie_marshal_tag(out, integer < 0 ? '-' : '+');
    ramie_marshal_count(out, (64 - __builtin_clzll(magnitude) + 15) / 16);
    for (; magnitude; magnitude >>= 16)
        ramie_marshal_raw(out, (char[]){(char)magnitude, (char)(magnitude >> 8)}, 2);
}

void ramie_marshal_float(ramie_marshal *out, double real)
{
    char text[RAMIE_DOUBLE_TEXT];
    ramie_marshal_open(out, RAMIE_RUBY_FLOAT);
    const char *word = isnan(real) ? "nan" : real > 0 ? "inf" : "-inf";
    if (isfinite(real))
        write_bytes(out, text, ramie_double_text(real, text));
    else
        write_bytes(out, word, strlen(word));
}

void ramie_marshal_name(ramie_marshal *out, const char *name)
{
    ramie_marshal_open(out, RAMIE_RUBY_SYMBOL);
    write_bytes(out, name, strlen(name));
}

static void write_link(ramie_marshal *out, char tag, uint32_t slot)
{
    ramie_marshal_tag(out, tag);
    ramie_marshal_count(out, slot);
}

static void write_encoding(ramie_marshal *out, ramie_ruby_encoding encoding)
{
    if (out->encoding_symbol) {
        write_link(out, ';', out->encoding_symbol - 1);
    } else {
        ramie_marshal_name(out, "E");
        out->encoding_symbol = out->symbols;
    }
    ramie_marshal_tag(out, encoding == RAMIE_RUBY_UTF8 ? RAMIE_RUBY_TRUE : RAMIE_RUBY_FALSE);
}

void ramie_marshal_text(ramie_marshal *out, ramie_ruby_type type, ramie_ruby_encoding encoding,
                        const char *bytes, size_t size)
{
    if (encoding != RAMIE_RUBY_BINARY)
        ramie_marshal_tag(out, 'I');
    ramie_marshal_open(out, type);
    write_bytes(out, bytes, size);
    if (encoding != RAMIE_RUBY_BINARY) {
        ramie_marshal_count(out, 1);
        write_encoding(out, encoding);
    }
}

void ramie_marshal_dumped(ramie_marshal *out, const char *class_name, const void *bytes,
                          size_t size)
{
    ramie_marshal_open(out, RAMIE_RUBY_DUMPED);
    ramie_marshal_name(out, class_name);
    write_bytes(out, bytes, size);
}

static void write_items(ramie_marshal *out, ramie_ruby *const *items, size_t count)
{
    for (size_t i = 0; i < count && !out->error; i++)
        ramie_marshal_object(out, items[i]);
}

static void write_dumped_bytes(ramie_marshal *out, const ramie_ruby *object)
{
    if (out->is_canonical && ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "Time") &&
        object->size >= TIME_SIZE) {
        write_bytes(out, object->as.bytes, object->size);
        if (!out->error)
            out->bytes.data[out->bytes.size - object->size + 3] |= TIME_IS_UTC;
        return;
    }
    /* A reference is a stream of its own, whose URI comes in several encodings. */
    ramie_ruby *inner;
    if (out->is_canonical && ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "DRb::DRbObject") &&
        ramie_marshal_read(out->arena, object->as.bytes, object->size, &inner) == 0) {
        ramie_marshal nested = {.arena = out->arena, .depth = out->depth, .is_canonical = true};
        ramie_marshal_begin(&nested);
        ramie_marshal_object(&nested, inner);
        out->error = out->error ? out->error : nested.error;
        write_bytes(out, nested.bytes.data, nested.bytes.size);
        ramie_output_free(&nested.bytes);
        return;
    }
    write_bytes(out, object->as.bytes, object->size);
}

static void write_contents(ramie_marshal *out, const ramie_ruby *object)
{
    if (object->extras && object->extras->class_name)
        ramie_marshal_object(out, object->extras->class_name);
    switch ((ramie_ruby_type)object->type) {
    case RAMIE_RUBY_BIGNUM:
        ramie_marshal_tag(out, (char)object->options);
        ramie_marshal_count(out, object->size / 2);
        ramie_marshal_raw(out, object->as.bytes, object->size);
        break;
    case RAMIE_RUBY_REGEXP:
        write_bytes(out, object->as.bytes, object->size);
        ramie_marshal_tag(out, (char)object->options);
        break;
    case RAMIE_RUBY_DUMPED:
        write_dumped_bytes(out, object);
        break;
    case RAMIE_RUBY_ARRAY:
    case RAMIE_RUBY_HASH:
    case RAMIE_RUBY_HASH_WITH_DEFAULT:
    case RAMIE_RUBY_OBJECT:
    case RAMIE_RUBY_STRUCT:
        ramie_marshal_count(out, object->size / (object->type == RAMIE_RUBY_ARRAY ? 1 : 2));
        write_items(out, object->as.items, object->size);
        break;
    case RAMIE_RUBY_MARSHALED:
    case RAMIE_RUBY_DATA:
        write_items(out, object->as.items, 1);
        break;
    default:
        write_bytes(out, object->as.bytes, object->size);
    }
}

/* A canonical stream leaves out what Ruby's == ignores and would otherwise differ. */
static bool keeps_variable(const ramie_marshal *out, const ramie_ruby *object, bool is_ascii_string,
                           const ramie_ruby *name)
{
    if (!out->is_canonical)
        return true;
    if (ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "Time"))
        return ramie_ruby_spells(name, RAMIE_RUBY_SYMBOL, "nano_num") ||
               ramie_ruby_spells(name, RAMIE_RUBY_SYMBOL, "nano_den");
    return !is_ascii_string || !ramie_ruby_spells(name, RAMIE_RUBY_SYMBOL, "encoding");
}

static void take_slot(ramie_marshal *out, ramie_ruby *object)
{
    object->stream = out->stream;
    object->slot = object->type == RAMIE_RUBY_SYMBOL ? out->symbols++ : out->objects++;
}

static void write_whole(ramie_marshal *out, ramie_ruby *object)
{
    static const ramie_ruby_extras none;
    const ramie_ruby_extras *extras = object->extras ? object->extras : &none;
    bool is_ascii_string =
        out->is_canonical && object->type == RAMIE_RUBY_STRING && ramie_ruby_is_ascii(object);
    ramie_ruby_encoding encoding = is_ascii_string ? RAMIE_RUBY_UTF8 : object->encoding;
    bool has_flag = encoding == RAMIE_RUBY_UTF8 || encoding == RAMIE_RUBY_ASCII;
    uint32_t variables = has_flag;
    for (uint32_t i = 0; i < extras->variables_size; i += 2)
        variables += keeps_variable(out, object, is_ascii_string, extras->variables[i]);
    /* What is left out costs time too. */
    if (!ramie_drb_charge(out->arena, extras->variables_size))
        out->error = out->arena->error;

    if (variables)
        ramie_marshal_tag(out, 'I');
    for (const ramie_ruby_prefix *prefix = extras->prefixes; prefix; prefix = prefix->next) {
        ramie_marshal_tag(out, prefix->tag);
        ramie_marshal_object(out, prefix->name);
    }
    ramie_marshal_tag(out, (char)object->type);
    if (object->type != RAMIE_RUBY_DUMPED)
        take_slot(out, object);
    write_contents(out, object);
    if (variables)
        ramie_marshal_count(out, variables);
    if (has_flag)
        write_encoding(out, encoding);
    for (uint32_t i = 0; i < extras->variables_size; i += 2)
        if (keeps_variable(out, object, is_ascii_string, extras->variables[i]))
            write_items(out, extras->variables + i, 2);
    if (object->type == RAMIE_RUBY_DUMPED)
        take_slot(out, object);
    /* So only an object that is still being written gets a link. */
    if (out->is_canonical)
        object->stream = 0;
}

void ramie_marshal_object(ramie_marshal *out, ramie_ruby *object)
{
    if (out->error)
        return;
    if (object->type == RAMIE_RUBY_FIXNUM) {
        ramie_marshal_integer(out, object->as.integer);
    } else if (object->type == RAMIE_RUBY_TRUE || !ramie_ruby_is_true(object)) {
        ramie_marshal_tag(out, (char)object->type);
    } else if (object->stream == out->stream) {
        write_link(out, object->type == RAMIE_RUBY_SYMBOL ? ';' : '@', object->slot);
    } else if (out->depth == RAMIE_MARSHAL_MAX_DEPTH) {
        out->error = -ELOOP;
    } else {
        out->depth++;
        write_whole(out, object);
        out->depth--;
    }
}

int ramie_marshal_canonical(ramie_drb_arena *arena, ramie_ruby *object, ramie_value *blob)
{
    ramie_marshal out = {.arena = arena, .is_canonical = true};
    ramie_marshal_begin(&out);
    ramie_marshal_object(&out, object);
    return ramie_marshal_finish(&out, blob);
}
