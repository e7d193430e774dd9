#include "space/engine.h"

#include "sched/host.h"
#include "space/audience.h"
#include "space/claim.h"
#include "space/survey.h"
#include "space/term.h"
#include "sys/syscall.h"

#include <sys/random.h>

enum {
    /* A first field that is larger is not copied to name its lane. */
    MAX_LABEL_BYTES = 1024
};

ramie_group *ramie_engine_group_slowly(ramie_engine *engine, uint32_t number, bool make)
{
    if (number == RAMIE_EVERY_GROUP)
        return &engine->everything;
    uint64_t key = ramie_table_spread(number);
    ramie_group *group;
    while (!(group = ramie_table_find(&engine->groups, key))) {
        if (!make || !(group = ramie_alloc_lines(sizeof *group)))
            return NULL;
        *group = (ramie_group){.engine = engine, .number = number};
        int error = ramie_table_swap(&engine->groups, key, NULL, group);
        if (error)
            ramie_free_lines(group, sizeof *group);
        make = error != -ENOMEM;
    }
    if (number < RAMIE_NEAR_GROUPS)
        ramie_store(&engine->near_groups[number], group, release);
    return group;
}

static int open_lane(ramie_lane *lane, void *, void *group)
{
    lane->group = group;
    lane->serial = ramie_fetch_add(&lane->group->engine->serial, 1, relaxed);
    atomic_init(&lane->served_at, lane->serial);
    return 0;
}

static void label_lane(ramie_lane *lane, const ramie_tuple *last)
{
    ramie_fields head = ramie_list(last->columns, last->length != 0);
    ramie_measure measure;
    if (!ramie_load(&lane->label, relaxed) && !ramie_measure_fields(head, false, &measure) &&
        measure.values * sizeof(ramie_value) + measure.text_bytes <= MAX_LABEL_BYTES) {
        void *none = NULL, *label = ramie_tuple_copy(head, &measure, NULL, 0);
        /* Release: pairs with the survey. */
        if (!ramie_cas(&lane->label, &none, label, release))
            ramie_tuple_free(label);
    }
}

void ramie_engine_keep_lane(ramie_place emptied_at, const ramie_tuple *last)
{
    ramie_lane *lane = ramie_lane_of(emptied_at);
    ramie_engine *engine = lane->group->engine;
    /* A first field that had one tuple, while many others came into use, is an id. */
    bool worth_it = ramie_position_of(emptied_at) ||
                    ramie_load(&engine->serial, relaxed) - lane->serial <= RAMIE_KEPT_LANES;
    if (worth_it)
        label_lane(lane, last);
    ramie_lanes_keep(&engine->tuple_lanes, lane, worth_it);
}

static void close_lane(ramie_lane *lane, bool was_published)
{
    if (!was_published)
        return;
    ramie_head_stats totals = ramie_lane_stats(lane);
    ramie_fetch_add(&lane->group->engine->past_writes, totals.writes, relaxed);
    ramie_fetch_add(&lane->group->engine->past_takes, totals.takes, relaxed);
    ramie_indexes_age(&lane->group->indexes);
}

static void destroy_lane(ramie_garbage *garbage)
{
    ramie_lane *lane = (ramie_lane *)garbage;
    uintptr_t word;
    for (ramie_place place = ramie_log_start(&lane->log); (word = ramie_log_peek(&place)); place++)
        ramie_tuple_free(ramie_tuple_in(word));
    ramie_tuple_free(ramie_load(&lane->label, relaxed));
    ramie_lane_free(lane);
}

static void destroy_group(ramie_garbage *item)
{
    ramie_group *group = (ramie_group *)item;
    ramie_table_clear(&group->lanes, destroy_lane);
    ramie_indexes_clear(&group->indexes);
    ramie_audience_clear_shapes(group);
    ramie_free_lines(group, sizeof *group);
}

static void destroy_engine(ramie_garbage *garbage)
{
    ramie_engine *engine = ramie_container_of(garbage, ramie_engine, garbage);
    ramie_keeper_clear(&engine->keeper);
    ramie_table_clear(&engine->terms, ramie_term_destroy);
    ramie_table_clear(&engine->audience, engine->audience_lanes.destroy);
    ramie_table_clear(&engine->groups, destroy_group);
    ramie_audience_clear_shapes(&engine->everything);

    if (engine->capped)
        ramie_log_clear(&engine->room.line);
    ramie_free_lines(engine, sizeof *engine);
}

int ramie_engine_new(ramie_engine **result, const ramie_space_options *options)
{
    ramie_engine *engine = ramie_alloc_lines(sizeof *engine);
    if (!engine)
        return -ENOMEM;
    memset(engine, 0, sizeof *engine);
    int error = options ? ramie_room_init(&engine->room, options, &engine->capped) : 0;
    if (error) {
        ramie_free_lines(engine, sizeof *engine);
        return error;
    }
    /* A simulation must repeat. Else, until the kernel has random bytes, the clock must do. */
    uint64_t random[2] = {(uint64_t)ramie_now(), ramie_this_thread()->random};
    if (!ramie_host_isolated())
        (void)ramie_syscall(getrandom, random, sizeof random, GRND_NONBLOCK);
    engine->seed = ramie_hash_word(random[0], random[1]);
    /* So an id that outlives its space, in a client of a server, means nothing to the next. */
    atomic_init(&engine->last_id, ramie_hash_word(random[1], random[0]) >> 12);
    atomic_init(&engine->users, 1);
    engine->everything.engine = engine;
    engine->everything.number = RAMIE_EVERY_GROUP;
    engine->tuple_lanes.open = open_lane;
    engine->tuple_lanes.close = close_lane;
    engine->tuple_lanes.destroy = destroy_lane;
    ramie_audience_init(&engine->audience_lanes);
    ramie_keeper_init(&engine->keeper);
    *result = engine;
    return 0;
}

bool ramie_engine_retain(ramie_engine *engine)
{
    size_t users = ramie_load(&engine->users, relaxed);
    while (users && !ramie_cas(&engine->users, &users, users + 1, relaxed))
        continue;
    return users;
}

void ramie_engine_release(ramie_engine *engine)
{
    /* Acquire and release: every user's work comes before the destruction. */
    if (ramie_fetch_sub(&engine->users, 1, acq_rel) != 1)
        return;
    /* Through an epoch, since a write may not have returned when its taker frees the space. */
    ramie_participant *self = ramie_epoch_enter();
    ramie_retire(&engine->garbage, sizeof *engine, destroy_engine);
    ramie_epoch_leave(self);
    ramie_epoch_flush(true);
}
