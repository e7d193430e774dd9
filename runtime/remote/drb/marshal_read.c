/* Reads a Marshal stream from an untrusted source.
 *
 * Invariant: every count is checked against the bytes that are left before memory is taken for it,
 * and a graph is handed out only once it is whole. */
#include "remote/drb/marshal.h"

typedef struct link_table {
    ramie_ruby **entries;
    size_t count, capacity;
} link_table;

typedef struct reader {
    ramie_drb_arena *arena;
    const char *next, *end;
    link_table objects, symbols;
    unsigned depth;
    int error;
} reader;

static ramie_ruby *read_object(reader *in);

static bool fail(reader *in, int error)
{
    if (!in->error)
        in->error = error;
    return false;
}

static void *allocate(reader *in, size_t size)
{
    void *block = ramie_drb_allocate(in->arena, size);
    if (!block)
        fail(in, in->arena->error);
    return block;
}

/* At the end it fails and gives 0, which is no tag and an empty count. */
static uint8_t read_byte(reader *in)
{
    return in->next < in->end ? (uint8_t)*in->next++ : fail(in, -EBADMSG);
}

static int64_t read_integer(reader *in)
{
    int first = read_byte(in);
    if (first > INT8_MAX)
        first -= 256;
    if (first > 4 || first < -4)
        return first > 0 ? first - 5 : first + 5;
    int width = first < 0 ? -first : first;
    int64_t integer = 0;
    for (int i = 0; i < width; i++)
        integer |= (int64_t)read_byte(in) << (8 * i);
    return first < 0 ? integer - ((int64_t)1 << (8 * width)) : integer;
}

/* Reads a count of groups of `each` things, which take at least a byte apiece. */
static bool read_size(reader *in, int each, uint32_t *size)
{
    int64_t count = read_integer(in) * each;
    if (in->error || count < 0 || count > in->end - in->next || count >= UINT32_MAX)
        return fail(in, -EBADMSG);
    *size = (uint32_t)count;
    return true;
}

static bool read_bytes(reader *in, int each, ramie_ruby *object)
{
    if (!read_size(in, each, &object->size))
        return false;
    object->as.bytes = in->next;
    in->next += object->size;
    return true;
}

static bool enter(reader *in, link_table *table, ramie_ruby *object)
{
    if (table->count == table->capacity) {
        table->capacity = table->capacity ? 2 * table->capacity : 8;
        table->entries = ramie_drb_copy(in->arena, table->entries, table->count * sizeof object,
                                        table->capacity * sizeof object);
        if (!table->entries)
            return fail(in, in->arena->error);
    }
    table->entries[table->count++] = object;
    return true;
}

static ramie_ruby *follow(reader *in, const link_table *table)
{
    uint64_t slot = read_integer(in);
    if (!in->error && table->entries && slot < table->count)
        return table->entries[slot];
    fail(in, -EBADMSG);
    return NULL;
}

static ramie_ruby *read_symbol(reader *in)
{
    ramie_ruby *symbol = read_object(in);
    if (symbol && symbol->type == RAMIE_RUBY_SYMBOL)
        return symbol;
    fail(in, -EBADMSG);
    return NULL;
}

static ramie_ruby_extras *extras_of(reader *in, ramie_ruby *object)
{
    if (!object->extras && (object->extras = allocate(in, sizeof *object->extras)))
        *object->extras = (ramie_ruby_extras){};
    return object->extras;
}

static bool read_class(reader *in, ramie_ruby *object)
{
    return extras_of(in, object) && (object->extras->class_name = read_symbol(in));
}

static bool read_items(reader *in, ramie_ruby *object, bool named)
{
    if (!(object->as.items = allocate(in, object->size * sizeof object)))
        return false;
    for (uint32_t i = 0; i < object->size; i++)
        if (!(object->as.items[i] = named && i % 2 == 0 ? read_symbol(in) : read_object(in)))
            return false;
    return true;
}

static bool has_encoding(const ramie_ruby *object)
{
    return object->type == RAMIE_RUBY_STRING || object->type == RAMIE_RUBY_SYMBOL ||
           object->type == RAMIE_RUBY_REGEXP || object->type == RAMIE_RUBY_DUMPED;
}

static bool read_variables(reader *in, ramie_ruby *object)
{
    uint32_t size = 0;
    if (!read_size(in, 2, &size))
        return false;
    for (uint32_t i = 0; i < size; i += 2) {
        ramie_ruby *name = read_symbol(in);
        ramie_ruby *value = name ? read_object(in) : NULL;
        if (!value)
            return false;
        if (has_encoding(object) && ramie_ruby_spells(name, RAMIE_RUBY_SYMBOL, "E")) {
            object->encoding = ramie_ruby_is_true(value) ? RAMIE_RUBY_UTF8 : RAMIE_RUBY_ASCII;
            continue;
        }
        if (has_encoding(object) && ramie_ruby_spells(name, RAMIE_RUBY_SYMBOL, "encoding"))
            object->encoding = RAMIE_RUBY_NAMED;
        ramie_ruby_extras *extras = extras_of(in, object);
        if (!extras ||
            (!extras->variables && !(extras->variables = allocate(in, size * sizeof name))))
            return false;
        extras->variables[extras->variables_size++] = name;
        extras->variables[extras->variables_size++] = value;
    }
    return true;
}

static bool read_prefixes(reader *in, ramie_ruby *object)
{
    ramie_ruby_prefix **tail = NULL;
    for (; object->type == 'e' || object->type == 'C'; object->type = read_byte(in)) {
        ramie_ruby_prefix *prefix = allocate(in, sizeof *prefix);
        if (!prefix || !extras_of(in, object))
            return false;
        *prefix = (ramie_ruby_prefix){.tag = (char)object->type, .name = read_symbol(in)};
        if (!prefix->name)
            return false;
        *(tail ? tail : &object->extras->prefixes) = prefix;
        tail = &prefix->next;
    }
    return true;
}

/* Reads what follows the tag. A container takes its slot before its contents do. */
static bool read_contents(reader *in, ramie_ruby *object, bool has_variables)
{
    bool bare = !has_variables && !object->extras;
    switch ((ramie_ruby_type)object->type) {
    case RAMIE_RUBY_FIXNUM:
        object->as.integer = read_integer(in);
        return bare;
    case RAMIE_RUBY_NIL:
    case RAMIE_RUBY_TRUE:
    case RAMIE_RUBY_FALSE:
        return bare;
    case RAMIE_RUBY_SYMBOL:
        return !object->extras && read_bytes(in, 1, object) && enter(in, &in->symbols, object);
    case RAMIE_RUBY_DUMPED:
        return read_class(in, object) && read_bytes(in, 1, object);
    case RAMIE_RUBY_BIGNUM:
        object->options = read_byte(in) == '-' ? '-' : '+';
        return enter(in, &in->objects, object) && read_bytes(in, 2, object);
    case RAMIE_RUBY_REGEXP:
        if (!enter(in, &in->objects, object) || !read_bytes(in, 1, object))
            return false;
        object->options = read_byte(in);
        return true;
    case RAMIE_RUBY_FLOAT:
    case RAMIE_RUBY_STRING:
    case RAMIE_RUBY_CLASS:
    case RAMIE_RUBY_MODULE:
    case RAMIE_RUBY_CLASS_OR_MODULE:
        return enter(in, &in->objects, object) && read_bytes(in, 1, object);
    case RAMIE_RUBY_ARRAY:
        return enter(in, &in->objects, object) && read_size(in, 1, &object->size) &&
               read_items(in, object, false);
    case RAMIE_RUBY_HASH:
    case RAMIE_RUBY_HASH_WITH_DEFAULT:
        if (!enter(in, &in->objects, object) || !read_size(in, 2, &object->size))
            return false;
        object->size += object->type == RAMIE_RUBY_HASH_WITH_DEFAULT;
        return read_items(in, object, false);
    case RAMIE_RUBY_OBJECT:
    case RAMIE_RUBY_STRUCT:
        return enter(in, &in->objects, object) && read_class(in, object) &&
               read_size(in, 2, &object->size) && read_items(in, object, true);
    case RAMIE_RUBY_MARSHALED:
    case RAMIE_RUBY_DATA:
        object->size = 1;
        return read_class(in, object) && enter(in, &in->objects, object) &&
               read_items(in, object, false);
    }
    return false;
}

static ramie_ruby *read_object(reader *in)
{
    uint8_t tag = read_byte(in);
    if (tag == '@' || tag == ';')
        return follow(in, tag == '@' ? &in->objects : &in->symbols);
    ramie_ruby *object = allocate(in, sizeof *object);
    if (!object)
        return NULL;
    bool has_variables = tag == 'I';
    *object = (ramie_ruby){.type = has_variables ? read_byte(in) : tag};
    if (++in->depth > RAMIE_MARSHAL_MAX_DEPTH)
        fail(in, -ELOOP);
    bool whole = !in->error && read_prefixes(in, object) &&
                 read_contents(in, object, has_variables) &&
                 (!has_variables || read_variables(in, object)) &&
                 /* Ruby has no such object until its variables have been read. */
                 (object->type != RAMIE_RUBY_DUMPED || enter(in, &in->objects, object));
    in->depth--;
    if (!whole)
        fail(in, -EBADMSG);
    return in->error ? NULL : object;
}

int ramie_marshal_read(ramie_drb_arena *arena, const char *bytes, size_t size, ramie_ruby **object)
{
    if (size < 3 || bytes[0] != 4 || bytes[1] != 8)
        return -EBADMSG;
    reader in = {.arena = arena, .next = bytes + 2, .end = bytes + size};
    *object = read_object(&in);
    if (!*object || in.next != in.end)
        return in.error < 0 ? in.error : -EBADMSG;
    return 0;
}

bool ramie_ruby_spells(const ramie_ruby *object, ramie_ruby_type type, const char *text)
{
    return object && object->type == type && object->size == strlen(text) &&
           memcmp(object->as.bytes, text, object->size) == 0;
}

bool ramie_ruby_is(const ramie_ruby *object, ramie_ruby_type type, const char *class_name)
{
    return object && object->type == type &&
           ramie_ruby_spells(object->extras->class_name, RAMIE_RUBY_SYMBOL, class_name);
}

static ramie_ruby *find(ramie_ruby *const *pairs, uint32_t size, const char *name)
{
    for (uint32_t i = 0; i < size; i += 2)
        if (ramie_ruby_spells(pairs[i], RAMIE_RUBY_SYMBOL, name))
            return pairs[i + 1];
    return NULL;
}

ramie_ruby *ramie_ruby_field(const ramie_ruby *object, const char *name)
{
    if (!object || !object->extras)
        return NULL;
    if (object->type == RAMIE_RUBY_OBJECT || object->type == RAMIE_RUBY_STRUCT)
        return find(object->as.items, object->size, name);
    return find(object->extras->variables, object->extras->variables_size, name);
}

bool ramie_ruby_is_true(const ramie_ruby *object)
{
    return object && object->type != RAMIE_RUBY_NIL && object->type != RAMIE_RUBY_FALSE;
}

static bool extends_ascii(const ramie_ruby *encoding)
{
    static const char *const others[] = {"UTF-16",   "UTF-32", "UTF-7",
                                         "ISO-2022", "CP5022", "IBM037"};
    if (!encoding || encoding->type != RAMIE_RUBY_STRING)
        return false;
    for (size_t i = 0; i < RAMIE_COUNT_OF(others); i++)
        if (encoding->size >= strlen(others[i]) &&
            memcmp(encoding->as.bytes, others[i], strlen(others[i])) == 0)
            return false;
    return true;
}

bool ramie_ruby_is_ascii(const ramie_ruby *object)
{
    for (uint32_t i = 0; i < object->size; i++)
        if (object->as.bytes[i] & 0x80)
            return false;
    return !object->size || object->encoding != RAMIE_RUBY_NAMED ||
           extends_ascii(ramie_ruby_field(object, "encoding"));
}
