/* How a tuple gets into its slot. */
#pragma once

#include "space/search.h"

/* In a section: takes over a tuple whose room is reserved, also if it fails. `options` may be NULL.
 * Returns 0, -ENOMEM or an error of ramie_start(). */
int ramie_store_with(ramie_engine *engine, ramie_tuple *tuple, const ramie_write_options *options);

/* In a section: takes over a tuple that expires at once, and so needs no room. */
void ramie_store_fleeting(ramie_engine *engine, ramie_tuple *tuple,
                          const ramie_write_options *options);

/* Appends a tuple, which is the moment of its write, and does all that follows. If it returns
 * -ENOMEM, the tuple is still the caller's. */
RAMIE_INLINE int ramie_store_tuple(ramie_engine *engine, ramie_tuple *tuple)
{
    ramie_group *group =
        ramie_engine_group(engine, ramie_group_number(tuple->kind, tuple->length), true);
    if (ramie_unlikely(!group))
        return -ENOMEM;
    uint64_t key = ramie_head_hash(tuple->columns, tuple->length, engine->seed);
    uint64_t readers = ramie_audience_readers(group);
    bool watched = ramie_group_has(group, RAMIE_WATCHERS);
    if (ramie_unlikely(watched))
        atomic_init(&tuple->herald, RAMIE_WRITTEN);
    ramie_place place;
    /* Until the wide indexes have the tuple, their searchers are told where else to look. Release:
     * both stores pair with search_appended(). */
    ramie_participant *self = ramie_this_thread()->participant;
    ramie_store(&self->appending, key, release);
    int error = ramie_lanes_append(&engine->tuple_lanes, &group->lanes, key, tuple, group, &place);
    if (ramie_likely(!error) && ramie_unlikely(ramie_set_members(&group->indexes.by_shape)))
        ramie_search_enlist(group, place, tuple);
    ramie_store(&self->appending, 0, release);
    if (ramie_unlikely(error))
        return error;
    if (ramie_unlikely(tuple->lifetime))
        ramie_term_begin(engine, tuple->lifetime, place);
    if (ramie_unlikely(watched))
        ramie_audience_announce_write(group, key, tuple);
    ramie_audience_serve(engine, place, tuple, readers);
    return 0;
}
