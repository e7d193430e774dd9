/* Rinda's `sec` argument: how long a tuple lives, a call waits or a watcher watches. */
#pragma once

#include "remote/drb/callback.h"

typedef struct ramie_drb_term {
    ramie_time deadline; /* RAMIE_NOWAIT if it ended as it began */
    int64_t expires;     /* what Ruby is told: nanoseconds since 1970, or below 0 for nil */
} ramie_drb_term;

/* Reads `sec`, which may be NULL for nil. If it is a renewer, it is asked at once and stored in
 * `*renewer`, whose port is 0 otherwise. Returns RAMIE_DRB_NOT_A_TIME or an error of the call. */
int ramie_drb_term_of(ramie_drb_line *line, ramie_drb_arena *arena, const ramie_ruby *sec,
                      ramie_drb_term *term, ramie_drb_remote *renewer);

/* Asks a renewer. If that fails, or raises, the term has ended. */
int ramie_drb_ask_renewer(ramie_drb_line *line, const ramie_drb_remote *renewer,
                          ramie_drb_term *term);

/* As a lifetime in the space: RAMIE_FOREVER, above 0, or -1 once it has ended. A renewed one
 * includes the time that the renewer may take to answer. */
int64_t ramie_drb_lifetime(ramie_drb_term term, bool has_renewer);

/* Writes `expires` as the next object of a stream. */
void ramie_drb_write_expiry(ramie_marshal *out, ramie_drb_term term);
