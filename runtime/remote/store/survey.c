/* Counts, lists and statistics. */
#include "remote/store/scan.h"

#include <stdlib.h>

enum {
    FIRST_PAGE = 128
};

typedef struct match {
    ramie_id id;
    ramie_tuple *tuple;
} match;

typedef struct gathering {
    ramie_fields pattern;
    bool keeps_tuples;
    int64_t count;
    ramie_output matches;
} gathering;

static int gather_page(store_partition *, const store_answer *page, void *context)
{
    gathering *self = context;
    store_bytes entries = page->entries;
    self->count += (int64_t)page->number;
    for (store_entry entry; store_next_entry(&entries, &entry);) {
        match found = {.id = entry.id};
        int matches = ramie_redis_decode_match(&entry, self->pattern, &found.tuple);
        if (matches < 0)
            return matches;
        self->count += matches;
        if (matches && self->keeps_tuples)
            ramie_output_add(&self->matches, &found, sizeof found);
        if (matches && (!self->keeps_tuples || self->matches.failed))
            ramie_tuple_free(found.tuple);
        if (self->matches.failed)
            return -ENOMEM;
    }
    return 0;
}

static int compare_ids(const void *left, const void *right)
{
    ramie_id first = ((const match *)left)->id, second = ((const match *)right)->id;
    return (first > second) - (first < second);
}

/* Gives the tuples oldest first and each once, or after an error frees them. */
static int64_t hand_over(ramie_output *output, int error, ramie_tuple ***tuples)
{
    match *matches = (match *)(void *)output->data;
    size_t count = output->size / sizeof *matches, kept = 0;
    ramie_tuple **list = error || count == 0 ? NULL : malloc(count * sizeof *list);
    if (list)
        qsort(matches, count, sizeof *matches, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (list && (i == 0 || matches[i].id != matches[i - 1].id))
            list[kept++] = matches[i].tuple;
        else
            ramie_tuple_free(matches[i].tuple);
    }
    ramie_output_free(output);
    if (error || (count > 0 && !list))
        return error ? error : -ENOMEM;
    *tuples = list;
    return (int64_t)kept;
}

int64_t ramie_redis_gather(ramie_space *space, ramie_fields pattern, bool leased_too,
                           ramie_tuple ***tuples)
{
    gathering self = {.pattern = pattern, .keeps_tuples = tuples != NULL};
    store_waiter waiter;
    int error = ramie_redis_prepare_waiter(store_of(space), &waiter, pattern);
    store_code code = leased_too                         ? STORE_DUMP
                      : !tuples && waiter.sieve.is_exact ? STORE_COUNT
                                                         : STORE_PEEK;
    if (!error)
        error = ramie_redis_scan(&waiter, (store_scan){code, FIRST_PAGE, gather_page, &self},
                                 RAMIE_NOWAIT);
    ramie_output_free(&waiter.sieve.strings);
    if (tuples)
        return hand_over(&self.matches, error, tuples);
    return error ? error : self.count;
}

typedef struct census {
    ramie_stats_visitor *visit;
    void *context;
    ramie_arena arena;
    ramie_head_stats rest; /* summed over the partitions */
} census;

static int visit_rows(store_partition *, const store_answer *page, void *context)
{
    census *self = context;
    store_bytes entries = page->entries;
    int result = 0;
    for (store_entry entry; !result && store_next_entry(&entries, &entry);) {
        ramie_head_stats row = {};
        uint64_t *counts[] = {&row.tuples, &row.leases, &row.waiters, &row.writes, &row.takes};
        for (size_t i = 0; i < RAMIE_COUNT_OF(counts); i++)
            *counts[i] = store_next_number(&entry.bytes, 8);
        store_next_number(&entry.bytes, 1);
        if (entry.bytes.size == 0) {
            self->rest.waiters += row.waiters;
            self->rest.writes += row.writes;
            self->rest.takes += row.takes;
            continue;
        }
        result = ramie_redis_read_head(entry.bytes, &self->arena, &row);
        result = result ? result : self->visit(&row, self->context);
        ramie_arena_reset(&self->arena);
    }
    return result;
}

int ramie_redis_stats(ramie_space *space, ramie_stats_visitor *visit, void *context)
{
    census self = {.visit = visit, .context = context, .rest = {.head = RAMIE_ANY}};
    store_waiter everywhere;
    int result = ramie_redis_prepare_waiter(store_of(space), &everywhere, RAMIE_ANY);
    if (!result)
        result = ramie_redis_scan(
            &everywhere, (store_scan){STORE_ROWS, FIRST_PAGE, visit_rows, &self}, RAMIE_NOWAIT);
    ramie_output_free(&everywhere.sieve.strings);
    ramie_arena_free(&self.arena);
    if (!result && self.rest.waiters + self.rest.writes + self.rest.takes > 0)
        result = visit(&self.rest, context);
    return result;
}
