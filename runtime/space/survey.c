#include "space/survey.h"

#include "space/search.h"

#include <stdlib.h>

/* What a survey collects, to sort by its two keys. */
typedef struct record {
    uint64_t major, minor;
    ramie_tuple *tuple;
} record;

/* An array of structs that begin with a record. */
typedef struct records {
    size_t size, count, room;
    char *bytes;
    bool unsorted, failed;
} records;

static void *record_at(const records *all, size_t index)
{
    return all->bytes + index * all->size;
}

static int compare_records(const void *left, const void *right)
{
    const record *first = left, *second = right;
    if (first->major != second->major)
        return first->major < second->major ? -1 : 1;
    return (first->minor > second->minor) - (first->minor < second->minor);
}

/* Returns false when memory runs out. */
static bool add_record(records *all, const record *added)
{
    if (all->count == all->room) {
        char *bytes = ramie_realloc(all->bytes, (2 * all->room + 16) * all->size);
        if ((all->failed = !bytes))
            return false;
        all->bytes = bytes;
        all->room = 2 * all->room + 16;
    }
    all->unsorted |= all->count && compare_records(record_at(all, all->count - 1), added) > 0;
    memcpy(record_at(all, all->count++), added, all->size);
    return true;
}

static void sort_records(records *all)
{
    if (all->unsorted)
        qsort(all->bytes, all->count, all->size, compare_records);
}

static bool repeats(const records *all, size_t index)
{
    return index && !compare_records(record_at(all, index - 1), record_at(all, index));
}

/* ---- Tuples ---- */

typedef struct gathering {
    ramie_search search;
    records matches;
} gathering;

static bool gather_match(ramie_search *search)
{
    record match = {ramie_lane_of(search->place)->serial, ramie_position_of(search->place),
                    search->tuple};
    return !add_record(&((gathering *)search)->matches, &match);
}

int64_t ramie_survey_gather(ramie_engine *engine, const ramie_query *query, bool leased_too,
                            ramie_tuple ***tuples)
{
    gathering self = {{engine, query, gather_match, .leased_too = leased_too},
                      {.size = sizeof(record)}};
    records *matches = &self.matches;
    ramie_search_space(&self.search);
    sort_records(matches);
    ramie_tuple **found = NULL;
    if (tuples && matches->count && !matches->failed)
        matches->failed = !(found = malloc(matches->count * sizeof *found));
    int64_t count = 0;
    for (size_t i = 0; !matches->failed && i < matches->count; i++) {
        if (repeats(matches, i))
            continue;
        if (found)
            found[count] = ramie_tuple_retain(((record *)record_at(matches, i))->tuple);
        count++;
    }
    ramie_free(matches->bytes, matches->room * matches->size);
    if (tuples && !matches->failed)
        *tuples = found;
    return matches->failed ? -ENOMEM : count;
}

/* ---- Statistics ---- */

typedef struct row {
    record key; /* a group's number, a head's hash, and a retained tuple that has that head */
    ramie_head_stats stats;
} row;

typedef struct report {
    records rows;
    ramie_head_stats rest;
} report;

ramie_head_stats ramie_lane_stats(ramie_lane *lane)
{
    ramie_head_stats stats = {.tuples = 0};
    uint64_t lapsed = ramie_load(&lane->lapsed, relaxed);
    ramie_place place = ramie_log_start(&lane->log);
    for (uintptr_t word; (word = ramie_log_peek(&place)); place++)
        ++*(word & RAMIE_LEASED ? &stats.leases : &stats.tuples);
    stats.writes = ramie_position_of(place);
    uint64_t gone = stats.writes - stats.tuples - stats.leases;
    stats.takes = gone > lapsed ? gone - lapsed : 0;
    return stats;
}

static void add_figures(ramie_head_stats *sum, const ramie_head_stats *more)
{
    sum->tuples += more->tuples;
    sum->leases += more->leases;
    sum->waiters += more->waiters;
    sum->writes += more->writes;
    sum->takes += more->takes;
}

/* Returns true when memory runs out. */
static bool add_row(report *self, const row *added)
{
    if (!added->key.tuple)
        add_figures(&self->rest, &added->stats);
    else if (add_record(&self->rows, &added->key))
        ramie_tuple_retain(added->key.tuple);
    return self->rows.failed;
}

static bool report_tuples(void *item, void *context)
{
    ramie_lane *lane = item;
    ramie_place place = ramie_log_start(&lane->log);
    uintptr_t oldest = ramie_log_peek(&place);
    ramie_tuple *named = oldest ? ramie_tuple_in(oldest) : ramie_load(&lane->label, acquire);
    return add_row(context,
                   &(row){{lane->group->number, lane->key, named}, ramie_lane_stats(lane)});
}

static bool report_group(void *group, void *context)
{
    return ramie_table_each(&((ramie_group *)group)->lanes, report_tuples, context);
}

static bool report_waiters(void *item, void *context)
{
    ramie_lane *lane = item;
    ramie_seeker *seeker;
    row added = {.stats.waiters = 0};
    for (ramie_place at = ramie_log_start(&lane->log); (seeker = (void *)ramie_log_peek(&at));
         at++) {
        if (seeker->part == RAMIE_WATCHERS || !ramie_filing_is_open(&seeker->filing))
            continue;
        added.stats.waiters++;
        if (seeker->query.shape & RAMIE_FIXES_HEAD)
            added.key = (record){seeker->query.group, seeker->query.head_hash, seeker->pattern};
    }
    return add_row(context, &added);
}

static int visit_rows(const records *rows, ramie_stats_visitor *visit, void *context)
{
    int result = 0;
    for (size_t i = 0; !result && i < rows->count;) {
        const row *first = record_at(rows, i);
        ramie_head_stats stats = first->stats;
        while (++i < rows->count && repeats(rows, i))
            add_figures(&stats, &((const row *)record_at(rows, i))->stats);
        stats.length = first->key.major / 2;
        stats.is_map = first->key.major % 2;
        stats.head = stats.length ? first->key.tuple->columns[0] : ramie_nil();
        result = visit(&stats, context);
    }
    return result;
}

int ramie_survey_stats(ramie_space *space, ramie_stats_visitor *visit, void *context)
{
    ramie_engine *engine = ramie_engine_of(space);
    report self = {.rows.size = sizeof(row),
                   .rest = {.head = RAMIE_ANY,
                            .writes = ramie_load(&engine->past_writes, relaxed),
                            .takes = ramie_load(&engine->past_takes, relaxed)}};
    ramie_participant *participant = ramie_epoch_enter();
    bool failed = ramie_table_each(&engine->groups, report_group, &self) ||
                  ramie_table_each(&engine->audience, report_waiters, &self);
    ramie_epoch_leave(participant);
    sort_records(&self.rows);
    int result = failed ? -ENOMEM : visit_rows(&self.rows, visit, context);
    if (!result && (self.rest.waiters || self.rest.writes))
        result = visit(&self.rest, context);
    for (size_t i = 0; i < self.rows.count; i++)
        ramie_tuple_free(((record *)record_at(&self.rows, i))->tuple);
    ramie_free(self.rows.bytes, self.rows.room * self.rows.size);
    return result;
}
