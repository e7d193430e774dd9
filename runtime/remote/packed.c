#include "remote/packed.h"

#include <endian.h>

enum {
    NIL,
    FALSE,
    TRUE,
    INTEGER,
    DOUBLE,
    STRING,
    SYMBOL,
    BYTES,
    BLOB,
    LIST,
    MAP,
    ANY,
    KINDS,
    RANGE,
    RANGE_BELOW
};

/* NOLINTBEGIN(readability-redundant-casting): GCC will not compare two enums */
static_assert((int)RAMIE_KIND_STRING == STRING && (int)RAMIE_KIND_SYMBOL == SYMBOL &&
                  (int)RAMIE_KIND_BYTES == BYTES && (int)RAMIE_KIND_BLOB == BLOB &&
                  (int)RAMIE_KIND_LIST == LIST && (int)RAMIE_KIND_MAP == MAP,
              "these kinds are their own tags");
/* NOLINTEND(readability-redundant-casting) */

static void put_head(ramie_output *output, unsigned tag, uint64_t number)
{
    char *at = ramie_output_room(output, 11);
    if (!at)
        return;
    *at++ = (char)tag;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    output->size = (size_t)(at - output->data);
}

static int put_value(ramie_output *output, const ramie_value *value)
{
    size_t items = 0;
    switch (value->kind) {
    case RAMIE_KIND_NIL:
        ramie_output_byte(output, NIL);
        break;
    case RAMIE_KIND_BOOLEAN:
        ramie_output_byte(output, value->as.integer ? TRUE : FALSE);
        break;
    case RAMIE_KIND_INTEGER:
        put_head(output, INTEGER,
                 (uint64_t)value->as.integer << 1 ^ (uint64_t)(value->as.integer >> 63));
        break;
    case RAMIE_KIND_DOUBLE: {
        uint64_t bits = htole64((uint64_t)value->as.integer);
        ramie_output_byte(output, DOUBLE);
        ramie_output_add(output, &bits, sizeof bits);
        break;
    }
    case RAMIE_KIND_STRING:
    case RAMIE_KIND_SYMBOL:
    case RAMIE_KIND_BYTES:
    case RAMIE_KIND_BLOB:
        put_head(output, value->kind, value->size);
        ramie_output_add(output, value->as.text, value->size);
        break;
    case RAMIE_KIND_LIST:
    case RAMIE_KIND_MAP:
        put_head(output, value->kind, value->size);
        items = (size_t)value->size << (value->kind == RAMIE_KIND_MAP);
        break;
    case RAMIE_KIND_ANY:
        ramie_output_byte(output, ANY);
        break;
    case RAMIE_KIND_TYPE:
    case RAMIE_KIND_SLOT:
        if (value->detail == 1U << RAMIE_KIND_POINTER)
            return -ENOTSUP;
        put_head(output, KINDS, value->detail);
        break;
    case RAMIE_KIND_RANGE:
        ramie_output_byte(output, value->detail ? RANGE_BELOW : RANGE);
        items = 2;
        break;
    default:
        return -ENOTSUP;
    }
    int result = 0;
    for (size_t i = 0; i < items && result == 0; i++)
        result = put_value(output, &value->as.items[i]);
    return result;
}

int ramie_pack(ramie_output *output, ramie_value value, const void *attachment,
               size_t attachment_size)
{
    size_t start = output->size;
    ramie_output_byte(output, RAMIE_PACKED_MARK);
    int result = put_value(output, &value);
    ramie_output_add(output, attachment, attachment_size);
    if (output->failed)
        result = -ENOMEM;
    if (result < 0)
        output->size = start;
    return result;
}

int ramie_pack_tuple(ramie_output *output, const ramie_tuple *tuple)
{
    ramie_value attachment = ramie_tuple_attachment(tuple);
    return ramie_pack(output, ramie_tuple_fields(tuple), attachment.as.text, attachment.size);
}

typedef struct reader {
    const unsigned char *at, *end;
    /* Each value takes a byte at least, so no more are allocated than the input has bytes. */
    size_t values_left;
    ramie_arena *arena;
} reader;

static bool get_number(reader *in, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        uint64_t byte = *in->at++;
        *number |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return shift < 63 || byte < 2;
    }
    return false;
}

static int get_value(reader *in, ramie_value *value, unsigned depth);

/* Fills in the items of a list, map or range. */
static int get_items(reader *in, ramie_value *value, size_t count, unsigned depth)
{
    if (depth > RAMIE_MAX_DEPTH + 1)
        return -E2BIG;
    if (count > in->values_left)
        return -EBADMSG;
    in->values_left -= count;
    ramie_value *items = ramie_arena_alloc(in->arena, count * sizeof *items);
    if (!items)
        return -ENOMEM;
    value->as.items = items;
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = get_value(in, &items[i], depth + 1);
    return result;
}

static int get_value(reader *in, ramie_value *value, unsigned depth)
{
    if (in->at == in->end)
        return -EBADMSG;
    unsigned tag = *in->at++;
    uint64_t number;
    switch (tag) {
    case NIL:
        *value = ramie_nil();
        return 0;
    case FALSE:
    case TRUE:
        *value = ramie_boolean(tag == TRUE);
        return 0;
    case INTEGER:
        if (!get_number(in, &number))
            return -EBADMSG;
        *value = ramie_integer((int64_t)(number >> 1 ^ -(number & 1)));
        return 0;
    case DOUBLE:
        if ((size_t)(in->end - in->at) < sizeof number)
            return -EBADMSG;
        memcpy(&number, in->at, sizeof number);
        in->at += sizeof number;
        *value = (ramie_value){.kind = RAMIE_KIND_DOUBLE, .as.integer = (int64_t)le64toh(number)};
        return 0;
    case STRING:
    case SYMBOL:
    case BYTES:
    case BLOB:
        if (!get_number(in, &number) || number > (size_t)(in->end - in->at))
            return -EBADMSG;
        *value = ramie_text((ramie_kind)tag, in->at, number);
        in->at += number;
        return 0;
    case LIST:
    case MAP:
        if (!get_number(in, &number) || number > UINT32_MAX)
            return -EBADMSG;
        *value = ramie_value_make((ramie_kind)tag, 0, number, NULL);
        return get_items(in, value, number << (tag == MAP), depth);
    case ANY:
        *value = RAMIE_ANY;
        return 0;
    case KINDS:
        if (!get_number(in, &number) || number > UINT16_MAX)
            return -EBADMSG;
        *value = ramie_any_of((unsigned)number);
        return 0;
    case RANGE:
    case RANGE_BELOW:
        *value = ramie_range(NULL, tag == RANGE_BELOW);
        return get_items(in, value, 2, depth);
    default:
        return -EBADMSG;
    }
}

int ramie_unpack(const void *data, size_t size, ramie_arena *arena, ramie_value *value,
                 ramie_value *attachment)
{
    const unsigned char *bytes = data;
    if (size == 0 || bytes[0] != RAMIE_PACKED_MARK)
        return -EBADMSG;
    reader in = {bytes + 1, bytes + size, size, arena};
    int result = get_value(&in, value, 0);
    if (attachment)
        *attachment = ramie_bytes(in.at, (size_t)(in.end - in.at));
    return result;
}

int ramie_unpack_tuple(const void *data, size_t size, ramie_tuple **tuple)
{
    /* Most tuples fit here, and then the copy is the only allocation. */
    ramie_value room[16], fields, attachment;
    ramie_arena arena = {.next = (char *)room, .left = sizeof room};
    int result = ramie_unpack(data, size, &arena, &fields, &attachment);
    if (result == 0)
        result = ramie_tuple_new_with(tuple, fields, attachment.as.text, attachment.size);
    ramie_arena_free(&arena);
    return result;
}
