/* Values, the tuples made of them, and the patterns that match tuples.
 *
 *     RAMIE_TUPLE("job", 7, 2.5, ramie_symbol("fast"))       a tuple
 *     RAMIE_MAP("name", "job", "id", 7)                      a tuple with string keys
 *     RAMIE_TUPLE("job", &id, RAMIE_RANGE(0, 10), RAMIE_ANY) a pattern
 *
 * A ramie_value borrows what it points to, and whatever keeps one copies it. The lists that these
 * macros make last to the end of the block in C, and to the end of the statement in C++.
 *
 * Integers and doubles are equal when their exact values are, and NaN equals nothing. No other two
 * kinds are ever equal. Maps ignore order, and their keys are strict: there 1 is not 1.0. */
#ifndef RAMIE_VALUE_H
#define RAMIE_VALUE_H

#include <ramie/base.h>

#include <string.h>
#ifdef __cplusplus
#include <initializer_list>
#endif

/* Calls refuse more with -E2BIG: fields of a tuple, lists and maps within each other, bytes of one
 * value, and values in all. */
#define RAMIE_MAX_FIELDS 65534
#define RAMIE_MAX_DEPTH 100
#define RAMIE_MAX_BYTES UINT32_MAX
#define RAMIE_MAX_VALUES (1 << 26)

typedef enum ramie_kind {
    RAMIE_KIND_NIL,
    RAMIE_KIND_BOOLEAN, /* as.integer is 0 or 1 */
    RAMIE_KIND_INTEGER, /* as.integer */
    RAMIE_KIND_DOUBLE,  /* as.real */
    RAMIE_KIND_POINTER, /* as.pointer; it means nothing to another process */
    RAMIE_KIND_STRING,  /* these four: `size` bytes at as.text; a copy also has a NUL after them */
    RAMIE_KIND_SYMBOL,
    RAMIE_KIND_BYTES,
    RAMIE_KIND_BLOB, /* what a wire format carries without interpreting it */
    RAMIE_KIND_LIST, /* `size` values at as.items */
    RAMIE_KIND_MAP,  /* `size` pairs at as.items, each a key and then its value; no key twice */

    /* Only in patterns, at any depth, but not in a map's keys. */
    RAMIE_KIND_ANY,
    RAMIE_KIND_TYPE,      /* `detail` has a bit for each kind that matches */
    RAMIE_KIND_RANGE,     /* as.items are the two bounds; `detail` is 1 to leave out the second */
    RAMIE_KIND_PREDICATE, /* as.predicate */
    RAMIE_KIND_SLOT,      /* as RAMIE_KIND_TYPE, and as.pointer receives the value */
    RAMIE_KIND_WHOLE,     /* see ramie_into_tuple() */

    /* What a constructor gives for a bad argument. Calls refuse them with -EINVAL and -E2BIG. */
    RAMIE_KIND_INVALID,
    RAMIE_KIND_OVERSIZED
} ramie_kind;

typedef struct ramie_tuple ramie_tuple;
typedef struct ramie_buffer ramie_buffer;
typedef struct ramie_predicate ramie_predicate;

typedef struct ramie_value {
    uint16_t kind;   /* a ramie_kind */
    uint16_t detail; /* in a value that is no pattern it is copied along, and otherwise ignored */
    uint32_t size;
    union {
        int64_t integer;
        double real;
        void *pointer;
        const char *text;
        const struct ramie_value *items;
        const ramie_predicate *predicate;
    } as;
} ramie_value;

/* A tuple or a pattern: a list, or a map with string keys. RAMIE_ANY alone is a pattern too, which
 * matches every tuple. The empty list and the empty map are the same tuple. */
typedef ramie_value ramie_fields;

/* `test` may run on any thread, on several at once, and more than once for a value. It must give
 * the same answer each time, and must neither wait nor use a space. It never runs once the call,
 * case or watcher that was given it has ended. */
struct ramie_predicate {
    bool (*test)(const ramie_value *value, void *context);
    void *context;
};

/* Bytes that stay valid, and unchanged, until ramie_buffer_free(). */
struct ramie_buffer {
    const char *data;
    size_t size;
    ramie_tuple *owner; /* private */
};

static inline ramie_value ramie_value_make(ramie_kind kind, unsigned detail, size_t size,
                                           const void *pointer)
{
    ramie_value value = {(uint16_t)(size > RAMIE_MAX_BYTES ? RAMIE_KIND_OVERSIZED : kind),
                         (uint16_t)detail,
                         (uint32_t)size,
                         {0}};
    value.as.text = (const char *)pointer;
    return value;
}

/* ---- Values ---- */

static inline ramie_value ramie_nil(void)
{
    return ramie_value_make(RAMIE_KIND_NIL, 0, 0, NULL);
}

static inline ramie_value ramie_boolean(bool truth)
{
    ramie_value value = {RAMIE_KIND_BOOLEAN, 0, 0, {truth}};
    return value;
}

static inline ramie_value ramie_integer(int64_t integer)
{
    ramie_value value = {RAMIE_KIND_INTEGER, 0, 0, {integer}};
    return value;
}

static inline ramie_value ramie_unsigned(uint64_t integer)
{
    return integer > INT64_MAX ? ramie_value_make(RAMIE_KIND_INVALID, 0, 0, NULL)
                               : ramie_integer((int64_t)integer);
}

static inline ramie_value ramie_double(double real)
{
    ramie_value value = {RAMIE_KIND_DOUBLE, 0, 0, {0}};
    value.as.real = real;
    return value;
}

static inline ramie_value ramie_pointer(const void *pointer)
{
    return ramie_value_make(RAMIE_KIND_POINTER, 0, 0, pointer);
}

/* A string, symbol, bytes or blob, as `kind` says, of any `size` bytes. */
static inline ramie_value ramie_text(ramie_kind kind, const void *data, size_t size)
{
    return ramie_value_make(kind, 0, size, size ? data : "");
}

static inline ramie_value ramie_string(const char *text)
{
    return ramie_value_make(RAMIE_KIND_STRING, 0, text ? strlen(text) : 0, text);
}

static inline ramie_value ramie_symbol(const char *name)
{
    return ramie_value_make(RAMIE_KIND_SYMBOL, 0, name ? strlen(name) : 0, name);
}

static inline ramie_value ramie_bytes(const void *data, size_t size)
{
    return ramie_text(RAMIE_KIND_BYTES, data, size);
}

static inline ramie_value ramie_blob(const void *data, size_t size)
{
    return ramie_text(RAMIE_KIND_BLOB, data, size);
}

static inline ramie_value ramie_list(const ramie_value *items, size_t count)
{
    return ramie_value_make(RAMIE_KIND_LIST, 0, count, items);
}

static inline ramie_value ramie_map(const ramie_value *keys_and_values, size_t pairs)
{
    return ramie_value_make(RAMIE_KIND_MAP, 0, pairs, keys_and_values);
}

/* ---- Patterns ---- */

#define RAMIE_ANY ramie_value_make(RAMIE_KIND_ANY, 0, 0, NULL)

/* Any value of one kind, or of those whose bits are set: 1 << RAMIE_KIND_STRING and so on. */
static inline ramie_value ramie_any_of(unsigned kinds)
{
    return ramie_value_make(RAMIE_KIND_TYPE, kinds, 0, NULL);
}

static inline ramie_value ramie_any(ramie_kind kind)
{
    return ramie_any_of(1U << kind);
}

/* Values from bounds[0] to bounds[1], which are two numbers, or two strings, symbols or bytes,
 * ordered as by memcmp(). One bound may be nil, which leaves that end open. */
static inline ramie_value ramie_range(const ramie_value *bounds, bool without_end)
{
    return ramie_value_make(RAMIE_KIND_RANGE, without_end, 2, bounds);
}

static inline ramie_value ramie_where(const ramie_predicate *predicate)
{
    return ramie_value_make(RAMIE_KIND_PREDICATE, 0, 0, predicate);
}

/* Slots match a value of their kind and receive it. They change only when the call succeeds. */
static inline ramie_value ramie_into_integer(int64_t *integer)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_INTEGER, 0, integer);
}

static inline ramie_value ramie_into_double(double *real)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_DOUBLE, 0, real);
}

static inline ramie_value ramie_into_boolean(bool *truth)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_BOOLEAN, 0, truth);
}

static inline ramie_value ramie_into_pointer(void **pointer)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_POINTER, 0, pointer);
}

/* The caller then owns the buffer, and frees it with ramie_buffer_free(). Nothing is copied. A
 * string or symbol is followed by a NUL. */
static inline ramie_value ramie_into_string(ramie_buffer *buffer)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_STRING, 0, buffer);
}

static inline ramie_value ramie_into_symbol(ramie_buffer *buffer)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_SYMBOL, 0, buffer);
}

static inline ramie_value ramie_into_bytes(ramie_buffer *buffer)
{
    return ramie_value_make(RAMIE_KIND_SLOT, 1U << RAMIE_KIND_BYTES, 0, buffer);
}

/* Stands last in a list pattern, where it is not a field, and receives the whole tuple. The caller
 * then owns that, and frees it with ramie_tuple_free(). */
static inline ramie_value ramie_into_tuple(ramie_tuple **tuple)
{
    return ramie_value_make(RAMIE_KIND_WHOLE, 0, 0, tuple);
}

/* ---- From expressions ----
 *
 * An argument is an integer (a bool counts as one), a float or double, a char * (a string), a
 * ramie_value or, in a pattern, an int64_t * or double * (a slot). Nothing else compiles. Each is
 * evaluated once. They take up to 32; build longer and empty ones with ramie_list(). */
#define RAMIE_TUPLE(...) ramie_list(RAMIE_VALUES(__VA_ARGS__), RAMIE_ARGUMENTS(__VA_ARGS__))
#define RAMIE_MAP(...) ramie_pairs(RAMIE_VALUES(__VA_ARGS__), RAMIE_ARGUMENTS(__VA_ARGS__))
#define RAMIE_RANGE(first, last) ramie_range(RAMIE_VALUES(first, last), false)
#define RAMIE_RANGE_BELOW(first, end) ramie_range(RAMIE_VALUES(first, end), true)

/* The rest of this file serves those four. */
static inline ramie_value ramie_pairs(const ramie_value *items, size_t count)
{
    return ramie_value_make(count % 2 ? RAMIE_KIND_INVALID : RAMIE_KIND_MAP, 0, count / 2, items);
}

static inline ramie_value ramie_itself(ramie_value value)
{
    return value;
}

/* clang-format off */
#define RAMIE_CONVERSIONS(X)                                                                       \
    X(bool, ramie_integer) X(char, ramie_integer) X(signed char, ramie_integer)                    \
    X(unsigned char, ramie_integer) X(short, ramie_integer) X(unsigned short, ramie_integer)       \
    X(int, ramie_integer) X(unsigned, ramie_integer) X(long, ramie_integer)                        \
    X(long long, ramie_integer) X(unsigned long, ramie_unsigned)                                   \
    X(unsigned long long, ramie_unsigned) X(float, ramie_double) X(double, ramie_double)           \
    X(char *, ramie_string) X(const char *, ramie_string) X(int64_t *, ramie_into_integer)         \
    X(double *, ramie_into_double) X(ramie_value, ramie_itself)

#ifdef __cplusplus
#define RAMIE_OVERLOAD(type, convert)                                                              \
    static inline ramie_value ramie_value_of(type argument) { return convert(argument); }
RAMIE_CONVERSIONS(RAMIE_OVERLOAD)
/* Any other pointer would pass for a bool. */
template <typename Type> ramie_value ramie_value_of(Type *) = delete;
static inline const ramie_value *ramie_values_of(std::initializer_list<ramie_value> values)
{
    return values.begin();
}
#define RAMIE_VALUE(argument) ramie_value_of(argument)
#define RAMIE_VALUES(...) ramie_values_of({RAMIE_EACH(__VA_ARGS__)})
#else
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a type cannot stand in parentheses here */
#define RAMIE_ASSOCIATION(type, convert) , type: convert
#define RAMIE_VALUE(argument) _Generic((argument) RAMIE_CONVERSIONS(RAMIE_ASSOCIATION))(argument)
#define RAMIE_VALUES(...) ((const ramie_value[]){RAMIE_EACH(__VA_ARGS__)})
#endif

#define RAMIE_ARGUMENTS(...)                                                                       \
    RAMIE_33RD(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16,    \
               15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define RAMIE_33RD(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z,   \
                   A, B, C, D, E, F, count, ...) count
#define RAMIE_EACH(...) RAMIE_EACH_OF(RAMIE_ARGUMENTS(__VA_ARGS__), __VA_ARGS__)
#define RAMIE_EACH_OF(count, ...) RAMIE_EACH_NAMED(count)(__VA_ARGS__)
#define RAMIE_EACH_NAMED(count) RAMIE_EACH_##count
#define RAMIE_EACH_1(a) RAMIE_VALUE(a)
#define RAMIE_EACH_2(a, ...) RAMIE_VALUE(a), RAMIE_EACH_1(__VA_ARGS__)
#define RAMIE_EACH_3(a, ...) RAMIE_VALUE(a), RAMIE_EACH_2(__VA_ARGS__)
#define RAMIE_EACH_4(a, ...) RAMIE_VALUE(a), RAMIE_EACH_3(__VA_ARGS__)
#define RAMIE_EACH_5(a, ...) RAMIE_VALUE(a), RAMIE_EACH_4(__VA_ARGS__)
#define RAMIE_EACH_6(a, ...) RAMIE_VALUE(a), RAMIE_EACH_5(__VA_ARGS__)
#define RAMIE_EACH_7(a, ...) RAMIE_VALUE(a), RAMIE_EACH_6(__VA_ARGS__)
#define RAMIE_EACH_8(a, ...) RAMIE_VALUE(a), RAMIE_EACH_7(__VA_ARGS__)
#define RAMIE_EACH_9(a, ...) RAMIE_VALUE(a), RAMIE_EACH_8(__VA_ARGS__)
#define RAMIE_EACH_10(a, ...) RAMIE_VALUE(a), RAMIE_EACH_9(__VA_ARGS__)
#define RAMIE_EACH_11(a, ...) RAMIE_VALUE(a), RAMIE_EACH_10(__VA_ARGS__)
#define RAMIE_EACH_12(a, ...) RAMIE_VALUE(a), RAMIE_EACH_11(__VA_ARGS__)
#define RAMIE_EACH_13(a, ...) RAMIE_VALUE(a), RAMIE_EACH_12(__VA_ARGS__)
#define RAMIE_EACH_14(a, ...) RAMIE_VALUE(a), RAMIE_EACH_13(__VA_ARGS__)
#define RAMIE_EACH_15(a, ...) RAMIE_VALUE(a), RAMIE_EACH_14(__VA_ARGS__)
#define RAMIE_EACH_16(a, ...) RAMIE_VALUE(a), RAMIE_EACH_15(__VA_ARGS__)
#define RAMIE_EACH_17(a, ...) RAMIE_VALUE(a), RAMIE_EACH_16(__VA_ARGS__)
#define RAMIE_EACH_18(a, ...) RAMIE_VALUE(a), RAMIE_EACH_17(__VA_ARGS__)
#define RAMIE_EACH_19(a, ...) RAMIE_VALUE(a), RAMIE_EACH_18(__VA_ARGS__)
#define RAMIE_EACH_20(a, ...) RAMIE_VALUE(a), RAMIE_EACH_19(__VA_ARGS__)
#define RAMIE_EACH_21(a, ...) RAMIE_VALUE(a), RAMIE_EACH_20(__VA_ARGS__)
#define RAMIE_EACH_22(a, ...) RAMIE_VALUE(a), RAMIE_EACH_21(__VA_ARGS__)
#define RAMIE_EACH_23(a, ...) RAMIE_VALUE(a), RAMIE_EACH_22(__VA_ARGS__)
#define RAMIE_EACH_24(a, ...) RAMIE_VALUE(a), RAMIE_EACH_23(__VA_ARGS__)
#define RAMIE_EACH_25(a, ...) RAMIE_VALUE(a), RAMIE_EACH_24(__VA_ARGS__)
#define RAMIE_EACH_26(a, ...) RAMIE_VALUE(a), RAMIE_EACH_25(__VA_ARGS__)
#define RAMIE_EACH_27(a, ...) RAMIE_VALUE(a), RAMIE_EACH_26(__VA_ARGS__)
#define RAMIE_EACH_28(a, ...) RAMIE_VALUE(a), RAMIE_EACH_27(__VA_ARGS__)
#define RAMIE_EACH_29(a, ...) RAMIE_VALUE(a), RAMIE_EACH_28(__VA_ARGS__)
#define RAMIE_EACH_30(a, ...) RAMIE_VALUE(a), RAMIE_EACH_29(__VA_ARGS__)
#define RAMIE_EACH_31(a, ...) RAMIE_VALUE(a), RAMIE_EACH_30(__VA_ARGS__)
#define RAMIE_EACH_32(a, ...) RAMIE_VALUE(a), RAMIE_EACH_31(__VA_ARGS__)
/* clang-format on */

#endif
