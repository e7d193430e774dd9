/* A search scans a lane until that has cost more than an index would, and then builds one. A slot
 * that is dead stays so, and a tuple never changes, so what a search has passed cannot come to
 * match. The exception is a leased tuple that returns, after which the search starts again;
 * but only a few times, or others' releases could keep a long search from ever ending. */
#include "space/search.h"

enum {
    /* A scan may pass this many leased tuples; one that does not match counts as two. */
    SCAN_BUDGET = RAMIE_SIZED(32, 1),
    /* Walking this many lanes is cheaper than having every writer add to a wide index. */
    FEW_LANES = RAMIE_SIZED(8, 1),
    SAMPLED_LANES = RAMIE_SIZED(1024, 2),
    MOST_RESTARTS = 3
};

typedef enum verdict {
    IS_DEAD,
    IS_LEASED,
    DIFFERS,
    MATCHES
} verdict;

typedef enum outcome {
    MISSED,
    STOPPED,
    UNDECIDED
} outcome;

RAMIE_INLINE verdict examine(ramie_search *search, ramie_place place, uintptr_t word)
{
    word = ramie_settle(search->engine, place, word);
    if (word == RAMIE_DEAD)
        return IS_DEAD;
    if (word & RAMIE_LEASED && !search->leased_too)
        return IS_LEASED;
    search->place = place;
    search->tuple = ramie_tuple_in(word);
    return ramie_query_matches(search->query, search->tuple) ? MATCHES : DIFFERS;
}

static bool stops(ramie_search *search)
{
    return !search->visit || search->visit(search);
}

static uint64_t index_shape(const ramie_search *search)
{
    return search->query->shape & ~(uint64_t)RAMIE_FIXES_HEAD;
}

static outcome scan(ramie_search *search, ramie_lane *lane, size_t budget)
{
    size_t cost = 0, cost_of_difference = index_shape(search) ? 2 : 0;
    uintptr_t word;
    for (ramie_place place = ramie_log_start(&lane->log); (word = ramie_log_peek(&place));
         place++) {
        verdict found = examine(search, place, word);
        if (found == MATCHES && stops(search))
            return STOPPED;
        cost += found == DIFFERS ? cost_of_difference : found == IS_LEASED;
        if (cost > budget)
            return UNDECIDED;
    }
    return MISSED;
}

/* A walk along one chain, which can go on when the chain has grown. */
typedef struct walk {
    ramie_index *index;
    ramie_table *lanes; /* for a wide index, whose taker may empty a lane and remove it */
    uint64_t hash;
    uint32_t returns;
    uint32_t first;
    uint32_t at;      /* the last entry examined, or 0 */
    uint32_t kept;    /* the last one that is still in the chain */
    bool all_away;    /* every tuple so far is dead or leased */
    bool past_leases; /* and one was leased */
} walk;

static walk begin_walk(const ramie_search *search, ramie_index *index, uint32_t returns)
{
    uint64_t hash = ramie_shape_hash(index->shape, search->query->columns, search->engine->seed);
    return (walk){.index = index, .hash = hash, .returns = returns, .all_away = true};
}

/* The next entry to examine, or 0. */
static uint32_t next_entry(walk *self)
{
    ramie_index *index = self->index;
    if (!self->first) {
        if (!(self->first = ramie_index_chain(index, self->hash)))
            return 0;
        /* Acquire: pairs with the store in pass(), whose sight of the slots it takes over. */
        uint64_t resume = ramie_load(&index->has_resumes, relaxed)
                              ? ramie_load(&index->resumes[self->first], acquire)
                              : 0;
        if (!resume || resume >> 32 != self->returns)
            return self->first;
        self->at = self->kept = (uint32_t)resume;
        self->past_leases = true;
    }
    return ramie_load(&index->entries[self->at].next, seq_cst);
}

/* Notes an entry that was examined, and spares later walks from it if it is dead or leased. */
static void pass(walk *self, uint32_t entry, verdict found)
{
    ramie_index *index = self->index;
    uint32_t next = found == IS_DEAD ? ramie_load(&index->entries[entry].next, seq_cst) : 0;
    /* Appends change only links that are 0, and a late store here only brings dead ones back. */
    if (next && self->kept)
        ramie_store(&index->entries[self->kept].next, next, release);
    else
        self->kept = entry;
    self->at = entry;
    self->all_away &= found <= IS_LEASED;
    self->past_leases |= found == IS_LEASED;
    if (!self->all_away || !self->past_leases)
        return;
    if (!ramie_load(&index->has_resumes, relaxed))
        ramie_store(&index->has_resumes, true, relaxed);
    ramie_store(&index->resumes[self->first], (uint64_t)self->returns << 32 | entry, release);
}

/* Goes on to the next match, and returns false at the end of the chain. */
static bool walk_on(ramie_search *search, walk *self)
{
    for (uint32_t entry; (entry = next_entry(self));) {
        ramie_place place = ramie_load(&self->index->entries[entry].place, relaxed);
        __builtin_prefetch(ramie_slot_at(place));
        ramie_prefetch_tuple(ramie_load(&self->index->entries[entry].tuple, relaxed));
        __builtin_prefetch(ramie_chunk_of(place));
        /* The lane may stand just before its chunk. */
        if (self->index->is_wide)
            ramie_item_prefetch((const ramie_lane *)ramie_chunk_of(place) - 1);
        if (self->lanes)
            ramie_table_prefetch(self->lanes,
                                 ramie_load(&self->index->entries[entry].lane_key, relaxed));
        verdict found = examine(search, place, ramie_load(ramie_slot_at(place), seq_cst));
        pass(self, entry, found);
        if (found == MATCHES)
            return true;
    }
    return false;
}

/* An index holds the oldest tuples of its lane, so it needs catching up only before a miss. */
static outcome look_up(ramie_search *search, ramie_lane *lane, ramie_index *index, uint32_t returns)
{
    walk self = begin_walk(search, index, returns);
    for (bool caught_up = false;; caught_up = true) {
        uint32_t before = self.at;
        while (walk_on(search, &self)) {
            if (stops(search))
                return STOPPED;
        }
        if (caught_up && self.at == before)
            return MISSED;
        if (!ramie_index_catch_up(index, &lane->log, search->engine->seed)) {
            ramie_indexes_spoil(&lane->indexes, index);
            return UNDECIDED;
        }
    }
}

static outcome search_lane_once(ramie_search *search, ramie_lane *lane, uint32_t returns)
{
    uint64_t shape = index_shape(search);
    ramie_index *index = search->leased_too ? NULL : ramie_indexes_find(&lane->indexes, shape);
    if (!index) {
        outcome result = scan(search, lane, SCAN_BUDGET);
        if (result != UNDECIDED)
            return result;
        ramie_census census = {};
        ramie_census_add(&census, &lane->log);
        if (!(index = ramie_indexes_add(&lane->indexes, shape, false, census)) &&
            !(index = ramie_indexes_find(&lane->indexes, shape)))
            return scan(search, lane, SIZE_MAX);
    }
    return look_up(search, lane, index, returns);
}

bool ramie_search_lane_slowly(ramie_search *search, ramie_lane *lane)
{
    for (unsigned restarts = 0;;) {
        uint32_t returns = ramie_load(&lane->indexes.returns, seq_cst);
        outcome result = search_lane_once(search, lane, returns);
        if (result != UNDECIDED &&
            (search->visit || returns == ramie_load(&lane->indexes.returns, seq_cst) ||
             restarts++ == MOST_RESTARTS))
            return result == STOPPED;
    }
}

/* ---- With a wildcard first ---- */

void ramie_search_enlist(ramie_group *group, ramie_place place, const ramie_tuple *tuple)
{
    ramie_members *members = ramie_set_members(&group->indexes.by_shape);
    for (size_t i = 0; members && i < members->count; i++) {
        ramie_index *index = members->all[i].item;
        ramie_additions one;
        one.count = 0;
        ramie_additions_push(&one, place, tuple);
        if (!ramie_index_add(index, &one, group->engine->seed))
            ramie_indexes_spoil(&group->indexes, index);
    }
}

static bool count_lane(void *lane, void *context)
{
    ramie_census *census = context;
    size_t before = census->items;
    ramie_census_add(census, &((ramie_lane *)lane)->log);
    /* An empty lane costs a builder time too, which later writes must have room to make up for. */
    census->items += census->items == before;
    return false;
}

/* Stops at a lane that has several tuples, or at the end of the sample. */
static bool sample_lane(void *lane, void *context)
{
    size_t *singles = context;
    ramie_place place = ramie_log_start(&((ramie_lane *)lane)->log);
    if (ramie_log_peek(&place) && (place++, ramie_log_peek(&place)))
        return true;
    return ++*singles == SAMPLED_LANES;
}

/* Whether there are many lanes, and their first fields seem to be ids. */
static bool has_a_lane_a_tuple(ramie_group *group)
{
    size_t singles = 0;
    ramie_table_each(&group->lanes, sample_lane, &singles);
    return singles == SAMPLED_LANES;
}

typedef struct builder {
    ramie_index *index;
    uint64_t seed;
    ramie_additions additions;
} builder;

/* Returns true if the index is full. */
static bool enlist_lane(void *lane, void *context)
{
    builder *self = context;
    uintptr_t word;
    for (ramie_place place = ramie_log_start(&((ramie_lane *)lane)->log);
         (word = ramie_log_peek(&place)); place++) {
        ramie_additions_push(&self->additions, place, ramie_tuple_in(word));
        if (self->additions.count == RAMIE_INDEX_BATCH &&
            !ramie_index_add(self->index, &self->additions, self->seed))
            return true;
    }
    return false;
}

/* The index is published first, so each tuple is added by its writer, or here, or both. */
static ramie_index *build_for(ramie_group *group, uint64_t shape, ramie_census census)
{
    builder self = {.index = ramie_indexes_add(&group->indexes, shape, true, census),
                    .seed = group->engine->seed};
    if (!self.index)
        return NULL;
    if (ramie_table_each(&group->lanes, enlist_lane, &self) ||
        !ramie_index_add(self.index, &self.additions, self.seed))
        ramie_indexes_spoil(&group->indexes, self.index);
    else
        ramie_store(&self.index->complete, true, seq_cst);
    return self.index;
}

/* To count costs a third as much as to build, so it first tries a guess where that is likely. */
static __attribute__((noinline)) ramie_index *build_wide(ramie_group *group, uint64_t shape)
{
    if (has_a_lane_a_tuple(group)) {
        size_t lanes = ramie_table_count(&group->lanes);
        ramie_index *index = build_for(group, shape, (ramie_census){lanes, lanes});
        if (!index)
            return NULL;
        /* One that starts nearly full would be rebuilt after every few writes. */
        if (ramie_load(&index->count, relaxed) > lanes + lanes / 4)
            ramie_indexes_spoil(&group->indexes, index);
        if (!ramie_load(&index->spoiled, seq_cst))
            return index;
    }
    ramie_census census = {};
    ramie_table_each(&group->lanes, count_lane, &census);
    return build_for(group, shape, census);
}

static bool walk_wide(ramie_search *search, walk *self)
{
    while (walk_on(search, self)) {
        /* A chain has no order. Unless this match ends it, its lane may have an older one. */
        bool is_last = !next_entry(self) && !ramie_load(&self->index->spoiled, seq_cst);
        if (search->visit || is_last ? stops(search)
                                     : ramie_search_lane(search, ramie_lane_of(search->place)))
            return true;
    }
    return false;
}

/* Searches the lanes that may have a tuple which its writer has yet to add to the indexes. */
static bool search_appended(ramie_search *search, ramie_group *group)
{
    for (ramie_participant *writer = ramie_load(&ramie_epochs.participants, seq_cst); writer;
         writer = writer->next) {
        uint64_t key = ramie_load(&writer->appending, acquire);
        ramie_lane *lane = key ? ramie_table_find(&group->lanes, key) : NULL;
        if (lane && ramie_search_lane(search, lane))
            return true;
    }
    return false;
}

static outcome look_up_wide(ramie_search *search, ramie_group *group, ramie_index *index)
{
    if (!index || !ramie_load(&index->complete, seq_cst))
        return UNDECIDED;
    walk self = begin_walk(search, index, ramie_load(&group->indexes.returns, seq_cst));
    self.lanes = search->takes ? &group->lanes : NULL;
    if (walk_wide(search, &self))
        return STOPPED;
    /* A writer who is no longer appending has added to the chain. */
    if (!search->waits && (search_appended(search, group) || walk_wide(search, &self)))
        return STOPPED;
    return ramie_load(&index->spoiled, seq_cst) ? UNDECIDED : MISSED;
}

typedef struct few_lanes {
    ramie_lane *all[FEW_LANES];
    size_t count;
} few_lanes;

/* Keeps them in the order of their turns. Returns true if there are too many. */
static bool note_lane(void *item, void *context)
{
    ramie_lane *lane = item;
    few_lanes *lanes = context;
    if (lanes->count == FEW_LANES)
        return true;
    uint64_t served_at = ramie_load(&lane->served_at, relaxed);
    size_t at = lanes->count++;
    for (; at && ramie_load(&lanes->all[at - 1]->served_at, relaxed) > served_at; at--)
        lanes->all[at] = lanes->all[at - 1];
    lanes->all[at] = lane;
    return false;
}

static bool search_few(ramie_search *search, const few_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        if (!ramie_search_lane(search, lanes->all[i]))
            continue;
        if (search->takes && lanes->count > 1)
            ramie_store(&lanes->all[i]->served_at,
                        ramie_fetch_add(&search->engine->serial, 1, relaxed), relaxed);
        return true;
    }
    return false;
}

static bool search_item(void *lane, void *search)
{
    return ramie_search_lane(search, lane);
}

static bool search_group(void *item, void *context)
{
    ramie_group *group = item;
    ramie_search *search = context;
    uint64_t shape = search->query->shape;
    outcome result = UNDECIDED;
    if (!search->visit || shape) {
        ramie_index *index = ramie_indexes_find(&group->indexes, shape);
        few_lanes lanes = {.count = 0};
        if (!index && !ramie_table_each(&group->lanes, note_lane, &lanes))
            return search_few(search, &lanes);
        result = look_up_wide(search, group, index ? index : build_wide(group, shape));
    }
    return result == UNDECIDED ? ramie_table_each(&group->lanes, search_item, search)
                               : result == STOPPED;
}

bool ramie_search_wide(ramie_search *search)
{
    if (search->query->group == RAMIE_EVERY_GROUP)
        return ramie_table_each(&search->engine->groups, search_group, search);
    ramie_group *group = ramie_engine_group(search->engine, search->query->group, false);
    return group && search_group(group, search);
}
