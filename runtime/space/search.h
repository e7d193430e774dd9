/* Finds the tuples that match a query, oldest first within a lane. All in a section. */
#pragma once

#include "space/claim.h"

typedef struct ramie_search {
    ramie_engine *engine;
    const ramie_query *query;
    /* NULL to stop at the first match. Else it gets each match, some perhaps more than once, and
     * returns true to stop. */
    bool (*visit)(struct ramie_search *search);
    bool leased_too;
    bool takes; /* lanes then take turns, if the first field is a wildcard */
    bool waits; /* after a miss, so that a writer who is under way will find the searcher */

    /* The match. */
    ramie_place place;
    ramie_tuple *tuple;
} ramie_search;

/* Each returns whether it stopped at a match. That was live, and the oldest match in its lane, at
 * some moment of the call. After a miss in one lane there was a moment at which it had no match.
 * Both leave out a leased tuple that returns during the call. */
bool ramie_search_lane_slowly(ramie_search *search, ramie_lane *lane);
bool ramie_search_wide(ramie_search *search);

RAMIE_INLINE bool ramie_search_lane(ramie_search *search, ramie_lane *lane)
{
    /* Most often the oldest tuple will do, or there is none. */
    ramie_place place = ramie_log_start(&lane->log);
    uintptr_t word = ramie_log_peek(&place);
    if (!word)
        return false;
    ramie_tuple *tuple = (ramie_tuple *)word;
    if (ramie_unlikely(word & RAMIE_TAGS || search->visit || tuple->lifetime) ||
        !ramie_query_matches(search->query, tuple))
        return ramie_search_lane_slowly(search, lane);
    search->place = place;
    search->tuple = tuple;
    return true;
}

RAMIE_INLINE bool ramie_search_space(ramie_search *search)
{
    const ramie_query *query = search->query;
    if (ramie_unlikely(!(query->shape & RAMIE_FIXES_HEAD)))
        return ramie_search_wide(search);
    ramie_group *group = ramie_engine_group(search->engine, query->group, false);
    ramie_lane *lane = group ? ramie_lane_find(&group->lanes, query->head_hash) : NULL;
    return lane && ramie_search_lane(search, lane);
}

/* For a writer, after its append: adds the tuple to its group's wide indexes. */
void ramie_search_enlist(ramie_group *group, ramie_place place, const ramie_tuple *tuple);
