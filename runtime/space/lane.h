/* Lanes: logs that a table holds by key, and that come and go with their items. The tuples of one
 * length and first field share a lane, and so do the waiters for one shape and its values.
 *
 * A key is a keyed 64-bit hash. If two ever collided they would share a lane, which only costs
 * time, since each item is matched in full.
 *
 * A lane that runs empty is kept in a ring, so that a busy one is not remade for every item.
 * Whoever pushes it out of the ring seals it if it is still empty; whoever then takes it out of the
 * table retires it. All calls but the last are made in a section. */
#pragma once

#include "space/index.h"
#include "space/table.h"

enum {
    RAMIE_KEPT_LANES = RAMIE_SIZED(512, 1)
};

typedef struct ramie_lane ramie_lane;

/* The lanes of tuples, or of waiters, in one space. */
typedef struct ramie_lanes {
    /* Fills in a lane before it is published, given the item that it begins with. Returns 0 or
     * -ENOMEM. */
    int (*open)(ramie_lane *lane, void *item, void *context);
    /* Comes once after a successful `open`, when the lane is out of its table or never got in. */
    void (*close)(ramie_lane *lane, bool was_published);
    void (*destroy)(ramie_garbage *lane); /* ends with ramie_lane_free() */

    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t turn;
    _Atomic(ramie_lane *) kept[RAMIE_KEPT_LANES];
} ramie_lanes;

struct ramie_lane {
    ramie_garbage garbage;
    ramie_log log;
    ramie_indexes indexes;
    struct ramie_group *group;
    _Atomic bool kept;    /* it is in the ring, or whoever pushed it out has not finished */
    _Atomic bool leaving; /* that one may seal it */
    uint64_t key;
    ramie_table *table;
    /* Its waiters' shape. Or its first field as a tuple, once it has run empty, unless that is
     * large. */
    _Atomic(void *) label;

    /* For tuples. */
    uint64_t serial;            /* lanes are listed in this order */
    _Atomic uint64_t served_at; /* takers with a wildcard first try them in this order */
    _Atomic uint64_t lapsed;
};

/* For a place whose slot is not dead, or was not at some time in this section. */
RAMIE_INLINE ramie_lane *ramie_lane_of(ramie_place place)
{
    return ramie_container_of(ramie_chunk_of(place)->log, ramie_lane, log);
}

/* A thread remembers the last lane that it found, which spares it the wait for a hash and five
 * loads. A lane that was in its table in the present epoch cannot have been destroyed. */
RAMIE_INLINE ramie_lane *ramie_lane_find(ramie_table *table, uint64_t key)
{
    ramie_participant *self = ramie_this_thread()->participant;
    uint64_t epoch = ramie_load(&ramie_epochs.now, seq_cst);
    ramie_lane *lane = self->recent.lane;
    if (ramie_likely(self->recent.key == key && self->recent.table == table &&
                     self->recent.epoch == epoch && !ramie_load(&lane->leaving, seq_cst)))
        return lane;
    if (!(lane = ramie_table_find(table, key)))
        return NULL;
    ramie_item_prefetch(lane);
    self->recent.lane = lane;
    self->recent.table = table;
    self->recent.key = key;
    self->recent.epoch = epoch;
    return lane;
}

int ramie_lanes_append_slowly(ramie_lanes *lanes, ramie_table *table, uint64_t key, void *item,
                              void *context, ramie_place *place);

/* Appends to the lane under `key`, making it if need be. Returns 0 or -ENOMEM. */
RAMIE_INLINE int ramie_lanes_append(ramie_lanes *lanes, ramie_table *table, uint64_t key,
                                    void *item, void *context, ramie_place *place)
{
    ramie_lane *lane = ramie_lane_find(table, key);
    if (ramie_likely(lane && !ramie_log_append(&lane->log, (uintptr_t)item, place)))
        return 0;
    return ramie_lanes_append_slowly(lanes, table, key, item, context, place);
}

/* After a slot of it has died: whether it is empty, and must be given to ramie_lanes_keep(). */
RAMIE_INLINE bool ramie_lane_needs_keeping(ramie_lane *lane)
{
    /* Sequentially consistent: this sees that it is no longer kept, or whoever pushed it out of the
     * ring sees the dead slot. */
    return ramie_unlikely(!ramie_load(&lane->kept, seq_cst)) && ramie_log_is_empty(&lane->log);
}

/* Unless it is `worth_it`, the lane goes at once. */
void ramie_lanes_keep(ramie_lanes *lanes, ramie_lane *lane, bool worth_it);

/* Frees a lane that nobody can reach, but neither its label nor its items. */
void ramie_lane_free(ramie_lane *lane);
