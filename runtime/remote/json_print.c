/* From values to JSON. Parsing the result gives the same value, of the same kind. */
#include "remote/json.h"
#include "remote/json_syntax.h"
#include "remote/json_tags.h"

#include <math.h>
#include <resolv.h>
#include <stdio.h>

/* A string up to this size is looked at byte by byte. */
enum {
    SHORT = 32
};

static void print_base64(ramie_output *output, const ramie_value *value)
{
    /* b64_ntop() counts in an int. Pieces of a multiple of three bytes join without padding. */
    enum {
        PIECE = 3 << 16
    };
    ramie_output_byte(output, '"');
    for (size_t done = 0; done < value->size; done += PIECE) {
        size_t size = value->size - done < PIECE ? value->size - done : PIECE;
        size_t room = (size + 2) / 3 * 4 + 1;
        char *at = ramie_output_room(output, room);
        if (at)
            output->size += b64_ntop((const unsigned char *)value->as.text + done, size, at, room);
    }
    ramie_output_byte(output, '"');
}

static bool is_text(const ramie_value *value)
{
    unsigned char bits = value->size > SHORT ? 0x80 : 0;
    for (size_t i = 0; i < value->size && bits < 0x80; i++)
        bits |= (unsigned char)value->as.text[i];
    return bits < 0x80 || ramie_is_utf8(value->as.text, value->size);
}

static bool needs_escape(unsigned char byte)
{
    return byte < ' ' || byte == '"' || byte == '\\';
}

/* The length of the run of bytes that stand for themselves. */
static size_t plain_run(const char *text, size_t size)
{
    typedef unsigned char block __attribute__((vector_size(16)));
    size_t run = 0;
    for (; size - run >= sizeof(block); run += sizeof(block)) {
        block bytes;
        uint64_t found[2];
        memcpy(&bytes, text + run, sizeof bytes);
        bytes = (block)((bytes < ' ') | (bytes == '"') | (bytes == '\\'));
        memcpy(found, &bytes, sizeof found);
        if (found[0] | found[1])
            break;
    }
    while (run < size && !needs_escape((unsigned char)text[run]))
        run++;
    return run;
}

static void print_quoted(ramie_output *output, const ramie_value *value)
{
    static const char named[] = {['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r',
                                 ['\t'] = 't', ['"'] = '"',  ['\\'] = '\\'};
    ramie_output_byte(output, '"');
    for (size_t done = 0;; done++) {
        size_t run = plain_run(value->as.text + done, value->size - done);
        ramie_output_add(output, value->as.text + done, run);
        done += run;
        if (done == value->size)
            break;
        unsigned char byte = (unsigned char)value->as.text[done];
        char escape[8] = {'\\', named[byte]};
        if (!named[byte])
            (void)snprintf(escape, sizeof escape, "\\u%04x", byte);
        ramie_output_text(output, escape);
    }
    ramie_output_byte(output, '"');
}

static void print_bytes(ramie_output *output, const ramie_value *value)
{
    ramie_output_text(output, value->kind == RAMIE_KIND_BLOB ? "{\"$blob\":" : "{\"$bytes\":");
    print_base64(output, value);
    ramie_output_byte(output, '}');
}

/* Most strings are short, and in ASCII that needs no escape: those are checked as they are copied.
 */
static bool print_if_simple(ramie_output *output, const ramie_value *value)
{
    size_t size = value->size;
    char *at = size <= SHORT ? ramie_output_room(output, size + 2) : NULL;
    if (!at)
        return false;
    const char *text = value->as.text;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text[i];
        if (byte >= 0x80 || needs_escape(byte))
            return false;
        at[i + 1] = (char)byte;
    }
    at[0] = at[size + 1] = '"';
    output->size += size + 2;
    return true;
}

static void print_text(ramie_output *output, const ramie_value *value)
{
    if (value->kind == RAMIE_KIND_STRING && print_if_simple(output, value))
        return;
    bool valid = is_text(value), is_symbol = value->kind == RAMIE_KIND_SYMBOL;
    if (is_symbol || !valid)
        ramie_output_text(output, is_symbol ? "{\"$symbol\":" : "{\"$string\":");
    if (valid)
        print_quoted(output, value);
    else
        print_bytes(output, value);
    if (is_symbol || !valid)
        ramie_output_byte(output, '}');
}

static void print_double(ramie_output *output, double real)
{
    if (!isfinite(real)) {
        ramie_output_text(output, "{\"$double\":\"");
        ramie_output_text(output, isnan(real) ? "nan\"}" : real < 0 ? "-inf\"}" : "inf\"}");
        return;
    }
    char text[RAMIE_DOUBLE_TEXT];
    size_t size = ramie_double_text(real, text);
    ramie_output_add(output, text, size);
    if (!memchr(text, '.', size) && !memchr(text, 'e', size))
        ramie_output_text(output, ".0");
}

/* Whether the keys are all of that kind, and can be those of an object. */
static bool has_plain_keys(const ramie_value *map, ramie_kind kind)
{
    for (size_t i = 0; i < map->size; i++) {
        const ramie_value *key = &map->as.items[2 * i];
        if (key->kind != kind || !is_text(key) ||
            (kind == RAMIE_KIND_STRING && ramie_json_tag_of(key) != RAMIE_TAG_NONE))
            return false;
    }
    return true;
}

static bool print_value(ramie_output *output, const ramie_value *value);

static bool print_list(ramie_output *output, const ramie_value *items, size_t count)
{
    bool printable = true;
    ramie_output_byte(output, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            ramie_output_byte(output, ',');
        printable &= print_value(output, &items[i]);
    }
    ramie_output_byte(output, ']');
    return printable;
}

static bool print_map(ramie_output *output, const ramie_value *map)
{
    bool strings = has_plain_keys(map, RAMIE_KIND_STRING), printable = true;
    bool as_object = strings || has_plain_keys(map, RAMIE_KIND_SYMBOL);
    ramie_output_text(output, strings ? "{" : as_object ? "{\"$symbols\":{" : "{\"$map\":[");
    for (size_t i = 0; i < map->size; i++) {
        const ramie_value *pair = &map->as.items[2 * i];
        if (i > 0)
            ramie_output_byte(output, ',');
        if (as_object) {
            print_quoted(output, &pair[0]);
            ramie_output_byte(output, ':');
        }
        printable &= as_object ? print_value(output, &pair[1]) : print_list(output, pair, 2);
    }
    ramie_output_text(output, strings ? "}" : as_object ? "}}" : "]}");
    return printable;
}

static bool print_value(ramie_output *output, const ramie_value *value)
{
    switch (value->kind) {
    case RAMIE_KIND_NIL:
    case RAMIE_KIND_ANY:
        ramie_output_text(output, "null");
        return true;
    case RAMIE_KIND_BOOLEAN:
        ramie_output_text(output, value->as.integer ? "true" : "false");
        return true;
    case RAMIE_KIND_INTEGER:
        ramie_output_integer(output, value->as.integer);
        return true;
    case RAMIE_KIND_DOUBLE:
        print_double(output, value->as.real);
        return true;
    case RAMIE_KIND_STRING:
    case RAMIE_KIND_SYMBOL:
        print_text(output, value);
        return true;
    case RAMIE_KIND_BYTES:
    case RAMIE_KIND_BLOB:
        print_bytes(output, value);
        return true;
    case RAMIE_KIND_LIST:
        return print_list(output, value->as.items, value->size);
    case RAMIE_KIND_MAP:
        return print_map(output, value);
    default:
        return false;
    }
}

int ramie_json_print(ramie_output *output, ramie_value value)
{
    size_t start = output->size;
    int result = !print_value(output, &value) ? -ENOTSUP : output->failed ? -ENOMEM : 0;
    if (result < 0)
        output->size = start;
    return result;
}

int ramie_json_print_whole(ramie_output *output, const ramie_tuple *tuple)
{
    ramie_value attachment = ramie_tuple_attachment(tuple);
    if (attachment.size == 0)
        return ramie_json_print(output, ramie_tuple_fields(tuple));
    size_t start = output->size;
    ramie_output_text(output, "{\"$tuple\":");
    int result = ramie_json_print(output, ramie_tuple_fields(tuple));
    ramie_output_text(output, ",\"$attachment\":");
    print_base64(output, &attachment);
    ramie_output_byte(output, '}');
    if (output->failed)
        result = -ENOMEM;
    if (result < 0)
        output->size = start;
    return result;
}
