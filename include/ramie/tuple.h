/* Tuples that own their values, and matching.
 *
 * A ramie_tuple never changes, and is counted: each one that a call hands out is freed once with
 * ramie_tuple_free(), on any thread, before or after its space. */
#ifndef RAMIE_TUPLE_H
#define RAMIE_TUPLE_H

#include <ramie/value.h>

RAMIE_BEGIN_DECLS

/* Copies `fields` into one allocation, with an attachment: bytes that travel with the tuple and
 * that matching ignores. Return -EINVAL (not a tuple), -E2BIG or -ENOMEM. */
RAMIE_API int ramie_tuple_new(ramie_tuple **tuple, ramie_fields fields);
RAMIE_API int ramie_tuple_new_with(ramie_tuple **tuple, ramie_fields fields, const void *attachment,
                                   size_t attachment_size);

/* Returns its argument, which must now be freed once more. */
RAMIE_API ramie_tuple *ramie_tuple_retain(ramie_tuple *tuple);

/* Accepts NULL. */
RAMIE_API void ramie_tuple_free(ramie_tuple *tuple);

/* Frees each tuple, and then the array, which came from ramie_space_read_all() or the like. */
RAMIE_API void ramie_tuples_free(ramie_tuple **tuples, size_t count);

/* These last as long as the tuple. A map's keys are in the order written. A field is counted from
 * 0, and is NULL beyond the end. The attachment is bytes, empty if there is none. */
RAMIE_API ramie_fields ramie_tuple_fields(const ramie_tuple *tuple);
RAMIE_API const ramie_value *ramie_tuple_field(const ramie_tuple *tuple, size_t index);
RAMIE_API ramie_value ramie_tuple_attachment(const ramie_tuple *tuple);

/* The value under `key`, or NULL if there is none or `map` is not a map. */
RAMIE_API const ramie_value *ramie_map_find(ramie_value map, ramie_value key);

/* ---- Payloads that are not copied ---- */

/* Makes a buffer of the caller's memory, which must not change from now on. release(data) runs, on
 * any thread, once this buffer and every tuple and buffer that shares it are gone; it must not wait
 * or use a space. Returns -EINVAL, -E2BIG or -ENOMEM, and then never calls `release`. */
RAMIE_API int ramie_buffer_adopt(ramie_buffer *buffer, void *data, size_t size,
                                 void (*release)(void *data));

/* Bytes that a tuple shares with the buffer, where it would copy those of ramie_bytes(). The buffer
 * is adopted or comes from a slot, and the caller still frees it. Not for patterns or keys. */
RAMIE_API ramie_value ramie_shared_bytes(const ramie_buffer *buffer);

/* Leaves the buffer zeroed, and accepts a zeroed one. */
RAMIE_API void ramie_buffer_free(ramie_buffer *buffer);

/* ---- Matching ---- */

/* Whether a call would accept it: 0, -EINVAL, -E2BIG or -ENOMEM. */
RAMIE_API int ramie_fields_check(ramie_fields fields);
RAMIE_API int ramie_pattern_check(ramie_fields pattern);

/* If `tuple` matches, fills the slots of `pattern` and returns 1. Else returns 0, or an error of
 * ramie_pattern_check(). */
RAMIE_API int ramie_tuple_match(ramie_tuple *tuple, ramie_fields pattern);

/* Whether `value` matches `pattern`, both being well formed; fills no slot. With a pattern that
 * holds only values, this is equality. */
RAMIE_API bool ramie_value_matches(ramie_value value, ramie_value pattern);

/* Whether a well-formed pattern holds only values, at every depth. */
RAMIE_API bool ramie_value_is_literal(ramie_value pattern);

/* The same for equal values, in every process and on every machine, given the same seed. */
RAMIE_API uint64_t ramie_value_hash(ramie_value value, uint64_t seed);

RAMIE_END_DECLS

#endif
