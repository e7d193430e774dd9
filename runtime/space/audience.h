/* Those who wait for tuples or watch them, filed by the shape and the values of their patterns.
 *
 * Invariant: a writer appends and then probes one lane for each shape in use, and a waiter files
 * itself and then searches again. So one of them finds the other, and does the same thing about it.
 * All calls but the first two are made in a section. */
#pragma once

#include "space/engine.h"
#include "space/filing.h"

typedef struct ramie_seeker {
    ramie_filing filing;
    ramie_tuple *pattern; /* the copy that `query` points into */
    ramie_query query;
    ramie_guard guard;
    ramie_part part;
    ramie_intent intent;
    uint64_t order; /* a taker's time of filing, or a reader's number */
    union {
        struct {
            /* Written by whoever claims it. A leased tuple is still in its slot. */
            ramie_tuple *found;
            ramie_place found_at;
        };
        struct {
            ramie_watcher *watcher;
            unsigned changes;
        };
    };
} ramie_seeker;

void ramie_audience_init(ramie_lanes *lanes);
void ramie_audience_clear_shapes(ramie_group *group);

/* ---- The seeker's side ---- */

/* Both take over `pattern`, from which `query` was made, and return NULL when memory runs out. A
 * wait may be over by the time that it returns. */
ramie_seeker *ramie_audience_wait(ramie_engine *engine, ramie_case *c, ramie_intent intent,
                                  ramie_tuple *pattern, const ramie_query *query);
ramie_seeker *ramie_audience_watch(ramie_engine *engine, ramie_watcher *watcher, unsigned changes,
                                   ramie_tuple *pattern, const ramie_query *query);

/* For a seeker that nobody claimed. */
void ramie_audience_unfile(ramie_engine *engine, ramie_place filed_at);

/* Retires an unfiled seeker, once no other thread is in one of its predicates. */
void ramie_audience_dismiss(ramie_seeker *seeker);

/* ---- The other side ---- */

/* Ends the wait of a claimed seeker with a tuple, which it retains, or with an error. */
void ramie_audience_deliver(ramie_engine *engine, ramie_seeker *seeker, ramie_place filed_at,
                            ramie_tuple *tuple, int error);

/* Comes before a tuple appears. Readers up to this number are owed a sight of it, however soon it
 * goes again. */
RAMIE_INLINE uint64_t ramie_audience_readers(ramie_group *group)
{
    return ramie_group_has(group, RAMIE_READERS)
               ? ramie_load(&group->engine->readers_filed, seq_cst)
               : 0;
}

/* Shows a tuple to the readers. `place` is 0 if it was not stored. */
void ramie_audience_show(ramie_group *group, uint64_t head_hash, ramie_place place,
                         ramie_tuple *tuple, uint64_t readers);
void ramie_audience_hand_out(ramie_engine *engine, ramie_place place, ramie_tuple *tuple);

/* Comes after a tuple has appeared. */
RAMIE_INLINE void ramie_audience_serve(ramie_engine *engine, ramie_place place, ramie_tuple *tuple,
                                       uint64_t readers)
{
    ramie_lane *lane = ramie_lane_of(place);
    if (ramie_unlikely(ramie_group_has(lane->group, RAMIE_READERS)))
        ramie_audience_show(lane->group, lane->key, place, tuple, readers);
    if (ramie_group_has(lane->group, RAMIE_TAKERS))
        ramie_audience_hand_out(engine, place, tuple);
}

/* Watchers hear of a write before they hear of the tuple's end. If there are any, a writer sets
 * the tuple's `herald` to RAMIE_WRITTEN before it appends, and calls the first of these after. An
 * end that comes in between is left in `herald`, for the writer to announce. */
void ramie_audience_announce_write(ramie_group *group, uint64_t head_hash, ramie_tuple *tuple);
void ramie_audience_announce_end(ramie_group *group, uint64_t head_hash, ramie_tuple *tuple,
                                 ramie_change change);

/* Ends every wait and watch with -EPIPE. */
void ramie_audience_close(ramie_engine *engine);
