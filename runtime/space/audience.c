#include "space/audience.h"

#include "space/search.h"
#include "sys/clock.h"
#include "sys/spinlock.h"

/* A shape that is in use, in one of a group's sets. */
typedef struct shape_use {
    ramie_garbage garbage;
    _Atomic size_t lanes; /* once it is zero it stays so */
    ramie_set *set;
    uint64_t shape;
} shape_use;

static void destroy_use(ramie_garbage *garbage)
{
    ramie_free(garbage, sizeof(shape_use));
}

static shape_use *use_shape(ramie_set *set, uint64_t shape)
{
    for (;;) {
        shape_use *found = ramie_members_find(ramie_set_members(set), shape);
        size_t lanes = found ? ramie_load(&found->lanes, relaxed) : 0;
        while (lanes) {
            if (ramie_cas(&found->lanes, &lanes, lanes + 1, relaxed))
                return found;
        }
        shape_use *made = ramie_alloc(sizeof *made);
        if (!made)
            return NULL;
        *made = (shape_use){.lanes = 1, .set = set, .shape = shape};
        int error = ramie_set_swap(set, shape, found, made);
        if (!error && found)
            ramie_retire(&found->garbage, sizeof *found, destroy_use);
        if (!error)
            return made;
        destroy_use(&made->garbage);
        if (error == -ENOMEM)
            return NULL;
    }
}

static int open_lane(ramie_lane *lane, void *item, void *group)
{
    const ramie_seeker *seeker = item;
    lane->group = group;
    shape_use *use = use_shape(&lane->group->shapes[seeker->part], seeker->query.shape);
    atomic_init(&lane->label, use);
    return use ? 0 : -ENOMEM;
}

static void close_lane(ramie_lane *lane, bool)
{
    shape_use *use = ramie_load(&lane->label, relaxed);
    if (ramie_fetch_sub(&use->lanes, 1, relaxed) == 1 &&
        !ramie_set_swap(use->set, use->shape, use, NULL))
        ramie_retire(&use->garbage, sizeof *use, destroy_use);
}

static void destroy_lane(ramie_garbage *garbage)
{
    ramie_lane_free((ramie_lane *)garbage);
}

void ramie_audience_init(ramie_lanes *lanes)
{
    lanes->open = open_lane;
    lanes->close = close_lane;
    lanes->destroy = destroy_lane;
}

void ramie_audience_clear_shapes(ramie_group *group)
{
    for (size_t part = 0; part < RAMIE_PARTS; part++)
        ramie_set_clear(&group->shapes[part], destroy_use);
}

static uint64_t lane_key(const ramie_group *group, ramie_part part, uint64_t shape,
                         uint64_t head_hash, const ramie_value *columns)
{
    uint64_t hash = shape & RAMIE_FIXES_HEAD ? head_hash : group->engine->seed;
    hash = ramie_hash_word(shape, hash + (uint64_t)group->number * RAMIE_PARTS + part);
    return ramie_shape_hash(shape, columns, hash);
}

/* ---- The seeker's side ---- */

static void destroy_seeker(ramie_garbage *garbage)
{
    ramie_seeker *seeker = (ramie_seeker *)garbage;
    ramie_tuple_free(seeker->pattern);
    if (seeker->part == RAMIE_WATCHERS)
        ramie_watcher_release(seeker->watcher);
    ramie_filing_destroy(garbage);
}

static ramie_seeker *new_seeker(ramie_case *c, ramie_part part, ramie_tuple *pattern,
                                const ramie_query *query)
{
    ramie_seeker *seeker = ramie_filing_new(c, sizeof *seeker);
    if (!seeker) {
        ramie_tuple_free(pattern);
        return NULL;
    }
    *seeker = (ramie_seeker){seeker->filing, pattern, *query, .part = part};
    seeker->query.columns = pattern->columns;
    seeker->query.guard = pattern->has_predicate ? &seeker->guard : NULL;
    return seeker;
}

/* Destroys the seeker if it fails. */
static bool file(ramie_engine *engine, ramie_seeker *seeker)
{
    const ramie_query *query = &seeker->query;
    ramie_group *group = ramie_engine_group(engine, query->group, true);
    if (group) {
        uint64_t key =
            lane_key(group, seeker->part, query->shape, query->head_hash, query->columns);
        if (!ramie_lanes_append(&engine->audience_lanes, &engine->audience, key, seeker, group,
                                &seeker->filing.place))
            return true;
    }
    destroy_seeker(&seeker->filing.garbage);
    return false;
}

static void give(ramie_engine *engine, ramie_seeker *seeker, ramie_place filed_at,
                 ramie_place place, ramie_tuple *tuple)
{
    if (seeker->part == RAMIE_TAKERS)
        ramie_offer_tuple(engine, place, tuple, seeker, filed_at);
    else if (ramie_filing_claim(&seeker->filing))
        ramie_audience_deliver(engine, seeker, filed_at, tuple, 0);
}

static void turn_away(ramie_engine *engine, ramie_seeker *seeker, ramie_place filed_at)
{
    if (seeker->part == RAMIE_WATCHERS)
        ramie_watcher_end(seeker->watcher, -EPIPE);
    else if (ramie_filing_claim(&seeker->filing))
        ramie_audience_deliver(engine, seeker, filed_at, NULL, -EPIPE);
}

ramie_seeker *ramie_audience_wait(ramie_engine *engine, ramie_case *c, ramie_intent intent,
                                  ramie_tuple *pattern, const ramie_query *query)
{
    bool takes = intent != RAMIE_TO_READ;
    ramie_seeker *seeker = new_seeker(c, takes ? RAMIE_TAKERS : RAMIE_READERS, pattern, query);
    if (!seeker)
        return NULL;
    seeker->intent = intent;
    /* Takers are compared by the clock, since a counter would be a line that all workers write. */
    seeker->order =
        takes ? (uint64_t)ramie_clock() : ramie_fetch_add(&engine->readers_filed, 1, seq_cst) + 1;
    if (!file(engine, seeker))
        return NULL;
    bool closed = ramie_engine_closed(engine);
    ramie_search search = {
        .engine = engine, .query = &seeker->query, .takes = takes, .waits = true};
    while (ramie_filing_is_open(&seeker->filing) && ramie_search_space(&search))
        give(engine, seeker, seeker->filing.place, search.place, search.tuple);
    if (closed)
        turn_away(engine, seeker, seeker->filing.place);
    return seeker;
}

ramie_seeker *ramie_audience_watch(ramie_engine *engine, ramie_watcher *watcher, unsigned changes,
                                   ramie_tuple *pattern, const ramie_query *query)
{
    ramie_seeker *seeker = new_seeker(NULL, RAMIE_WATCHERS, pattern, query);
    if (!seeker)
        return NULL;
    seeker->watcher = ramie_watcher_retain(watcher);
    seeker->changes = changes;
    if (!file(engine, seeker))
        return NULL;
    if (ramie_engine_closed(engine))
        turn_away(engine, seeker, seeker->filing.place);
    return seeker;
}

void ramie_audience_unfile(ramie_engine *engine, ramie_place filed_at)
{
    ramie_lane *lane = ramie_lane_of(filed_at);
    ramie_log_remove(filed_at);
    if (ramie_lane_needs_keeping(lane))
        ramie_lanes_keep(&engine->audience_lanes, lane, true);
}

void ramie_audience_dismiss(ramie_seeker *seeker)
{
    if (seeker->query.guard) {
        /* Pairs with ramie_query_matches(). */
        ramie_store(&seeker->guard.shut, true, seq_cst);
        for (unsigned turns = 0; ramie_load(&seeker->guard.callers, seq_cst);)
            ramie_backoff(&turns);
    }
    ramie_retire(&seeker->filing.garbage, sizeof *seeker + seeker->pattern->size, destroy_seeker);
}

/* ---- The other side ---- */

void ramie_audience_deliver(ramie_engine *engine, ramie_seeker *seeker, ramie_place filed_at,
                            ramie_tuple *tuple, int error)
{
    seeker->found = tuple ? ramie_tuple_retain(tuple) : NULL;
    ramie_audience_unfile(engine, filed_at);
    ramie_case_complete(seeker->filing.c, error);
}

/* A probe for those of one part whose pattern matches one tuple. */
typedef struct probe {
    ramie_group *group;
    ramie_part part;
    uint64_t head_hash;
    ramie_tuple *tuple;
    ramie_place place;
    uint64_t readers;
    ramie_change change;
    ramie_seeker *chosen;
    ramie_place chosen_at;
} probe;

/* Returns true to pass over the rest of the seeker's lane. */
typedef bool seeker_visitor(probe *self, ramie_seeker *seeker, ramie_place filed_at);

RAMIE_INLINE void probe_group(probe *self, ramie_group *group, seeker_visitor *visit)
{
    ramie_members *shapes = ramie_set_members(&group->shapes[self->part]);
    for (size_t i = 0; shapes && i < shapes->count; i++) {
        uint64_t key =
            lane_key(group, self->part, shapes->all[i].key, self->head_hash, self->tuple->columns);
        ramie_lane *lane = ramie_table_find(&group->engine->audience, key);
        ramie_seeker *seeker;
        for (ramie_place at = lane ? ramie_log_start(&lane->log) : 0;
             at && (seeker = (void *)ramie_log_peek(&at)); at++) {
            if (seeker->part == self->part && seeker->query.group == group->number &&
                (self->part == RAMIE_WATCHERS ? seeker->changes & self->change
                                              : ramie_filing_is_open(&seeker->filing)) &&
                ramie_query_matches(&seeker->query, self->tuple) && visit(self, seeker, at))
                break;
        }
    }
}

static void probe_all(probe *self, seeker_visitor *visit)
{
    ramie_group *everything = &self->group->engine->everything;
    probe_group(self, self->group, visit);
    if (self->group != everything)
        probe_group(self, everything, visit);
}

static bool show_to(probe *self, ramie_seeker *reader, ramie_place filed_at)
{
    /* Another writer, who is slower, may have an older match for it. */
    ramie_engine *engine = self->group->engine;
    ramie_search search = {.engine = engine, .query = &reader->query};
    if (self->place && ramie_search_lane(&search, ramie_lane_of(self->place)))
        give(engine, reader, filed_at, search.place, search.tuple);
    else if (reader->order <= self->readers)
        give(engine, reader, filed_at, self->place, self->tuple);
    return false;
}

void ramie_audience_show(ramie_group *group, uint64_t head_hash, ramie_place place,
                         ramie_tuple *tuple, uint64_t readers)
{
    probe self = {group, RAMIE_READERS, head_hash, tuple, place, .readers = readers};
    probe_all(&self, show_to);
}

static bool choose(probe *self, ramie_seeker *taker, ramie_place filed_at)
{
    if (!self->chosen || taker->order < self->chosen->order) {
        self->chosen = taker;
        self->chosen_at = filed_at;
    }
    return true;
}

void ramie_audience_hand_out(ramie_engine *engine, ramie_place place, ramie_tuple *tuple)
{
    ramie_lane *lane = ramie_lane_of(place);
    while (ramie_settle(engine, place, ramie_load(ramie_slot_at(place), seq_cst)) ==
           (uintptr_t)tuple) {
        probe self = {lane->group, RAMIE_TAKERS, lane->key, .tuple = tuple};
        probe_all(&self, choose);
        if (!self.chosen)
            return;
        /* The taker gets its oldest match. If that is another, this one needs the next taker. */
        ramie_search search = {.engine = engine, .query = &self.chosen->query};
        if (ramie_search_lane(&search, lane))
            give(engine, self.chosen, self.chosen_at, search.place, search.tuple);
        else
            give(engine, self.chosen, self.chosen_at, place, tuple);
    }
}

static bool tell(probe *self, ramie_seeker *watcher, ramie_place)
{
    ramie_watcher_post(watcher->watcher, self->change, self->tuple);
    return false;
}

static void announce(ramie_group *group, uint64_t head_hash, ramie_tuple *tuple,
                     ramie_change change)
{
    probe self = {group, RAMIE_WATCHERS, head_hash, tuple, .change = change};
    probe_all(&self, tell);
}

void ramie_audience_announce_write(ramie_group *group, uint64_t head_hash, ramie_tuple *tuple)
{
    announce(group, head_hash, tuple, RAMIE_WRITTEN);
    /* Release: whoever finds it 0 announces after this. */
    ramie_change end = ramie_exchange(&tuple->herald, 0, acq_rel);
    if (end != RAMIE_WRITTEN)
        announce(group, head_hash, tuple, end);
}

void ramie_audience_announce_end(ramie_group *group, uint64_t head_hash, ramie_tuple *tuple,
                                 ramie_change change)
{
    uint32_t unannounced = RAMIE_WRITTEN;
    if (!ramie_cas(&tuple->herald, &unannounced, change, acq_rel))
        announce(group, head_hash, tuple, change);
}

static bool turn_lane_away(void *item, void *engine)
{
    ramie_lane *lane = item;
    ramie_seeker *seeker;
    for (ramie_place at = ramie_log_start(&lane->log); (seeker = (void *)ramie_log_peek(&at)); at++)
        turn_away(engine, seeker, at);
    return false;
}

void ramie_audience_close(ramie_engine *engine)
{
    ramie_table_each(&engine->audience, turn_lane_away, engine);
}
