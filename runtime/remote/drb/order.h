/* Ruby's <=>, for the bounds of a Range. */
#pragma once

#include "remote/drb/marshal.h"

typedef enum ramie_ruby_order {
    RAMIE_RUBY_BELOW = -1,
    RAMIE_RUBY_SAME,
    RAMIE_RUBY_ABOVE,
    RAMIE_RUBY_INCOMPARABLE
} ramie_ruby_order;

/* Orders real numbers by exact value, strings and symbols by bytes, times by instant, and lists by
 * their first difference. It unpacks blobs into `scratch`. */
ramie_ruby_order ramie_ruby_compare(ramie_drb_arena *scratch, const ramie_value *left,
                                    const ramie_value *right);

/* Writes a local Time, `ns` after 1970 began, as the next object of a stream. */
void ramie_marshal_time(ramie_marshal *out, int64_t ns);
