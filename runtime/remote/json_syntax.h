/* The calls into simdjson and the C++ library, for C. None of them waits. */
#pragma once

#include "remote/buffer.h"

#include <ramie/value.h>

RAMIE_BEGIN_DECLS

/* Parses plain JSON into `arena`: null is nil, and an object a map with string keys. The items are
 * the caller's to change. Returns 1 if it holds an object and 0 if not, or else -EINVAL, -E2BIG or
 * -ENOMEM and a `*reason`. */
int ramie_json_read(const char *text, size_t size, ramie_arena *arena, ramie_value *value,
                    const char **reason);

bool ramie_is_utf8(const char *text, size_t size);

/* Writes the shortest text that reads back as the finite `real`, and returns its size. */
#define RAMIE_DOUBLE_TEXT 32
size_t ramie_double_text(double real, char text[RAMIE_DOUBLE_TEXT]);

/* Whether all of the text is a double. The locale plays no part. */
bool ramie_parse_double(const char *text, size_t size, double *real);

RAMIE_END_DECLS
