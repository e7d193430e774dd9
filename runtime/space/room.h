/* The cap on a space. A writer reserves its tuple's cost first, and whoever removes the tuple gives
 * that back. Writers that must wait stand in one line, so small tuples cannot starve a large one.
 */
#pragma once

#include "space/log.h"
#include "space/tuple.h"

/* Tuples and bytes are counted in one word, so that both are reserved at once: the tuples in the
 * low `shift` bits, and above them the bytes, in units. Each has bits to spare, for results. */
typedef struct ramie_room {
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t used;
    uint64_t max_tuples, max_units; /* 0 for no limit */
    unsigned shift;
    _Atomic bool closed;
    ramie_log line;
} ramie_room;

/* Says whether `options` set any limit. Returns 0, -EINVAL or -ENOMEM. */
int ramie_room_init(ramie_room *room, const ramie_space_options *options, bool *capped);

uint64_t ramie_room_cost(const ramie_room *room, const ramie_tuple *tuple);

/* Outside a section. Returns 0, -E2BIG, -EPIPE, -ENOMEM, -ETIMEDOUT or -ECANCELED. */
int ramie_room_reserve(ramie_room *room, const ramie_tuple *tuple, ramie_time deadline);

/* The rest are called in a section. */

/* Reserves, whether there is room or not. */
void ramie_room_force(ramie_room *room, uint64_t cost);
void ramie_room_give(ramie_room *room, uint64_t cost);
void ramie_room_close(ramie_room *room);
