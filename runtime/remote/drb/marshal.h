/* Ruby's Marshal format, version 4.8, as a graph of objects.
 *
 * The bytes of one element cannot be cut out of a stream or compared, since they may link to what
 * came before. So a stream is read into a graph, in which a link is a shared pointer, and any part
 * of a graph can be written again. No class is ever looked up: every type is walked by its tag. */
#pragma once

#include "remote/drb/arena.h"

#include <ramie/value.h>

/* Objects within each other, counting those reached through links. */
#define RAMIE_MARSHAL_MAX_DEPTH 256

typedef enum ramie_ruby_type {
    RAMIE_RUBY_NIL = '0',
    RAMIE_RUBY_TRUE = 'T',
    RAMIE_RUBY_FALSE = 'F',
    RAMIE_RUBY_FIXNUM = 'i', /* as.integer */

    /* `size` bytes at as.bytes */
    RAMIE_RUBY_BIGNUM = 'l', /* the magnitude, low byte first; `options` is '+' or '-' */
    RAMIE_RUBY_FLOAT = 'f',
    RAMIE_RUBY_STRING = '"',
    RAMIE_RUBY_REGEXP = '/', /* with `options` */
    RAMIE_RUBY_SYMBOL = ':',
    RAMIE_RUBY_CLASS = 'c',
    RAMIE_RUBY_MODULE = 'm',
    RAMIE_RUBY_CLASS_OR_MODULE = 'M',
    RAMIE_RUBY_DUMPED = 'u', /* what its class's _dump returned */

    /* `size` objects at as.items */
    RAMIE_RUBY_ARRAY = '[',
    RAMIE_RUBY_HASH = '{',              /* a key, its value, and so on */
    RAMIE_RUBY_HASH_WITH_DEFAULT = '}', /* the same, and then the default */
    RAMIE_RUBY_OBJECT = 'o',            /* these two: a symbol, its value, and so on */
    RAMIE_RUBY_STRUCT = 'S',
    RAMIE_RUBY_MARSHALED = 'U', /* these two: the one object that stands for it */
    RAMIE_RUBY_DATA = 'd'
} ramie_ruby_type;

typedef enum ramie_ruby_encoding {
    RAMIE_RUBY_BINARY,
    RAMIE_RUBY_ASCII,
    RAMIE_RUBY_UTF8,
    RAMIE_RUBY_NAMED /* by the variable `encoding` */
} ramie_ruby_encoding;

typedef struct ramie_ruby ramie_ruby;

/* A module that extends the object ('e'), or its subclass of a core class ('C'). */
typedef struct ramie_ruby_prefix {
    char tag;
    ramie_ruby *name;
    struct ramie_ruby_prefix *next;
} ramie_ruby_prefix;

/* What plain data lacks. */
typedef struct ramie_ruby_extras {
    ramie_ruby *class_name; /* a symbol; of the types u, o, S, U and d */
    ramie_ruby_prefix *prefixes;
    ramie_ruby **variables; /* a symbol, its value, and so on; without `E` */
    uint32_t variables_size;
} ramie_ruby_extras;

struct ramie_ruby {
    uint8_t type;     /* a ramie_ruby_type */
    uint8_t encoding; /* a ramie_ruby_encoding */
    uint8_t options;
    bool is_open : 1, is_seen : 1; /* for a walk that looks for cycles and sharing */
    uint32_t size;
    uint32_t stream, slot; /* the writer's: where it last wrote this */
    union {
        int64_t integer;
        const char *bytes;
        ramie_ruby **items;
    } as;
    ramie_ruby_extras *extras; /* or NULL */
};

/* ---- Reading ---- */

/* Reads exactly one stream. The graph lives in `arena` and borrows `bytes`. Returns -EBADMSG,
 * -ELOOP (nested too deeply) or the arena's error. */
int ramie_marshal_read(ramie_drb_arena *arena, const char *bytes, size_t size, ramie_ruby **object);

/* Whether it is of that type and holds exactly `text`. Accepts NULL, as do the next three. */
bool ramie_ruby_spells(const ramie_ruby *object, ramie_ruby_type type, const char *text);

/* Whether it is of that type, which must be one that names its class, and of that class. */
bool ramie_ruby_is(const ramie_ruby *object, ramie_ruby_type type, const char *class_name);

/* A field of an object or struct, or an instance variable of anything else; or NULL. */
ramie_ruby *ramie_ruby_field(const ramie_ruby *object, const char *name);

/* Whether it is anything but nil and false. */
bool ramie_ruby_is_true(const ramie_ruby *object);

static inline bool ramie_ruby_is_hash(const ramie_ruby *object)
{
    return object->type == RAMIE_RUBY_HASH || object->type == RAMIE_RUBY_HASH_WITH_DEFAULT;
}

/* Whether its text is one that Ruby finds equal in any common encoding. */
bool ramie_ruby_is_ascii(const ramie_ruby *object);

/* ---- Writing ---- */

/* Collects streams, and charges an arena for them. The first error sticks, and makes later calls do
 * nothing. Ready once `arena` is set and the rest zeroed; free `bytes` afterwards. A graph must be
 * given only to the writers of one arena. */
typedef struct ramie_marshal {
    ramie_drb_arena *arena;
    ramie_output bytes;
    int error; /* -ELOOP, or the arena's */

    uint32_t stream, objects, symbols, depth;
    uint32_t encoding_symbol; /* 1 + the slot of `E` */
    bool is_canonical;
} ramie_marshal;

/* Starts a stream, which must then get exactly one object. */
void ramie_marshal_begin(ramie_marshal *out);

/* Copies what was written into the arena, frees it, and returns the writer's error. */
int ramie_marshal_finish(ramie_marshal *out, ramie_value *blob);

/* Bytes as they are. */
void ramie_marshal_raw(ramie_marshal *out, const void *bytes, size_t size);

/* A tag that takes no slot: nil, true, false or a prefix. */
void ramie_marshal_tag(ramie_marshal *out, char tag);

/* The tag of an object that others can link to. Its contents follow. */
void ramie_marshal_open(ramie_marshal *out, ramie_ruby_type type);

void ramie_marshal_count(ramie_marshal *out, int64_t count);
void ramie_marshal_integer(ramie_marshal *out, int64_t integer);
void ramie_marshal_float(ramie_marshal *out, double real);

/* A string or symbol, in any encoding but a named one. */
void ramie_marshal_text(ramie_marshal *out, ramie_ruby_type type, ramie_ruby_encoding encoding,
                        const char *bytes, size_t size);

/* An ASCII symbol. */
void ramie_marshal_name(ramie_marshal *out, const char *name);

/* An object that the named class's _load makes of `bytes`. */
void ramie_marshal_dumped(ramie_marshal *out, const char *class_name, const void *bytes,
                          size_t size);

/* An object and all that it reaches. What was shared in the graph is shared in the stream. */
void ramie_marshal_object(ramie_marshal *out, ramie_ruby *object);

/* A stream of `object` that is the same for objects of equal contents: it has links only to close
 * cycles, ASCII strings are UTF-8, and times are UTC. Returns it as a blob, or an error. */
int ramie_marshal_canonical(ramie_drb_arena *arena, ramie_ruby *object, ramie_value *blob);
