/* Tuples and patterns as bytes, exactly, on any machine. Stores keep this form, so a change to it
 * needs a new first byte.
 *
 *   packed   the byte 0x01, a value, and then to the end the attachment, if there is one
 *   value    one of these bytes, and what follows it
 *
 *      0 nil        3 integer: a number, zigzag      6 symbol: as a string   9 list: n, n values
 *      1 false      4 double: 8 bytes, little-end.   7 bytes: the same      10 map: n, 2n values
 *      2 true       5 string: n, n bytes             8 blob: the same
 *
 *   and only in patterns
 *
 *     11 any       12 kinds: a number, their bits   13 range: two values    14 the same, open end
 *
 * A number, n included, is LEB128: seven bits a byte, lowest first, the top bit set in all but the
 * last. Zigzag maps 0, -1, 1, -2 to 0, 1, 2, 3. */
#pragma once

#include "remote/buffer.h"

#include <ramie/tuple.h>

/* No JSON text starts with it. */
#define RAMIE_PACKED_MARK 1

/* Appends a well-formed tuple, pattern or single value. A slot becomes the kind that it matches.
 * Returns 0, -ENOMEM, or -ENOTSUP for a pointer or a predicate; after an error `size` is as before.
 */
int ramie_pack(ramie_output *output, ramie_value value, const void *attachment,
               size_t attachment_size);
int ramie_pack_tuple(ramie_output *output, const ramie_tuple *tuple);

/* Decodes any bytes safely. The results point into `data` and `arena`, and are not yet checked to
 * be a tuple or a pattern. `attachment` may be NULL. Returns 0, -EBADMSG, -E2BIG or -ENOMEM. */
int ramie_unpack(const void *data, size_t size, ramie_arena *arena, ramie_value *value,
                 ramie_value *attachment);

/* Decodes, checks and copies. Has the errors of ramie_tuple_new() too. */
int ramie_unpack_tuple(const void *data, size_t size, ramie_tuple **tuple);
