/* Ruby's Regexp#===, on Oniguruma, within limits of size and work. */
#pragma once

#include "remote/drb/marshal.h"

typedef struct ramie_regexp ramie_regexp;

/* `object` must outlast it. Returns RAMIE_DRB_BAD_REGEXP, RAMIE_DRB_LARGE_REGEXP, -ENOMEM or the
 * arena's error. */
int ramie_regexp_new(ramie_drb_arena *arena, const ramie_ruby *object, ramie_regexp **regexp);

/* Frees what is not in the arena. Accepts NULL. */
void ramie_regexp_free(ramie_regexp *regexp);

/* Searches a string or symbol, and returns 1, 0, -ENOMEM, RAMIE_DRB_SLOW_REGEXP,
 * RAMIE_DRB_INVALID_TEXT or RAMIE_DRB_INCOMPATIBLE_TEXT. Any threads may call it at once, and it
 * never waits. */
int ramie_regexp_search(ramie_regexp *regexp, const ramie_ruby *text);
