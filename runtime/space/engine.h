/* The in-process space. Its parts, from the bottom up:
 *
 *   epoch, set, table, log   memory and containers, all lock-free
 *   lane, index, search      where tuples stand, and how a pattern finds them
 *   claim, store             how a tuple leaves its slot, and how it gets there
 *   filing, audience         those who wait or watch, and how a write finds them
 *   room                     the cap
 *   term, keeper             lifetimes and leases, and the job that ends them on time
 *   survey, local            counting and listing; the table of operations */
#pragma once

#include "space/keeper.h"
#include "space/lane.h"
#include "space/query.h"
#include "space/room.h"

typedef enum ramie_part {
    RAMIE_TAKERS,
    RAMIE_READERS,
    RAMIE_WATCHERS,
    RAMIE_PARTS
} ramie_part;

/* The tuples of one length and kind, and the shapes that are waited for among them. It lasts as
 * long as its space. */
typedef struct ramie_group {
    ramie_set shapes[RAMIE_PARTS];
    ramie_indexes indexes; /* wide ones */
    struct ramie_engine *engine;
    uint32_t number;
    ramie_table lanes;
} ramie_group;

enum {
    RAMIE_NEAR_GROUPS = 32
};

typedef struct ramie_engine {
    ramie_space space;
    ramie_garbage garbage;
    _Atomic size_t users; /* the space's handle, and the keeper's job and alarm */

    /* Every operation reads these, and hardly any writes them. */
    alignas(RAMIE_CACHE_LINE) uint64_t seed;
    _Atomic bool closed;
    bool capped;
    _Atomic(ramie_group *) near_groups[RAMIE_NEAR_GROUPS]; /* a short cut to `groups` */
    ramie_group everything;                                /* has only shapes */

    ramie_table groups;
    ramie_table audience; /* lanes of waiters and watchers */
    ramie_table terms;
    ramie_lanes tuple_lanes, audience_lanes;
    ramie_room room;
    ramie_keeper keeper;

    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t readers_filed;
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t last_id;
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t serial;
    _Atomic uint64_t past_writes, past_takes; /* in lanes that are gone */
} ramie_engine;

RAMIE_INLINE ramie_engine *ramie_engine_of(ramie_space *space)
{
    return ramie_container_of(space, ramie_engine, space);
}

RAMIE_INLINE bool ramie_engine_closed(ramie_engine *engine)
{
    /* Sequentially consistent: a waiter that has filed itself sees this, or the closer sees it. */
    return ramie_load(&engine->closed, seq_cst);
}

ramie_group *ramie_engine_group_slowly(ramie_engine *engine, uint32_t number, bool make);

/* In a section. Returns NULL if there is none or, with `make`, when memory runs out. */
RAMIE_INLINE ramie_group *ramie_engine_group(ramie_engine *engine, uint32_t number, bool make)
{
    /* Acquire: pairs with the store of whoever found it in the table. */
    ramie_group *group =
        number < RAMIE_NEAR_GROUPS ? ramie_load(&engine->near_groups[number], acquire) : NULL;
    return ramie_likely(group) ? group : ramie_engine_group_slowly(engine, number, make);
}

/* Whether any of one part may be interested in a group's tuples. */
RAMIE_INLINE bool ramie_group_has(ramie_group *group, ramie_part part)
{
    return ramie_load(&group->shapes[part], seq_cst) |
           ramie_load(&group->engine->everything.shapes[part], seq_cst);
}

/* In a section: keeps a lane that has run empty, labelled so that statistics can still name it. */
void ramie_engine_keep_lane(ramie_place emptied_at, const ramie_tuple *last);

/* Returns 0, -EINVAL or -ENOMEM. */
int ramie_engine_new(ramie_engine **result, const ramie_space_options *options);

/* False if the last user has gone. */
bool ramie_engine_retain(ramie_engine *engine);
void ramie_engine_release(ramie_engine *engine);
