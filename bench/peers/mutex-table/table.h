/* The baseline: what a C programmer would write in place of a tuple space. One mutex guards a hash
 * table of queues, under keys that the program chooses. It has no patterns, and nobody can wait. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include "../../harness/shuffle.h"

#include <pthread.h>

typedef struct entry {
    struct entry *next;
    int64_t id, payload;
    char head[];
} entry;

static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static entry *table_buckets[1 << 20];

/* Under the mutex: the link to the oldest entry with this key or, for none, the end of its chain.
 */
static inline entry **table_link(const char *head, int64_t id, bool to_end)
{
    uint64_t hash = (uint64_t)id;
    for (const char *letter = head; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    entry **link = &table_buckets[hash * UINT64_C(0x9e3779b97f4a7c15) >> 44];
    while (*link && (to_end || (*link)->id != id || strcmp((*link)->head, head) != 0))
        link = &(*link)->next;
    return link;
}

static inline void table_write(const char *head, int64_t id, int64_t payload)
{
    size_t size = strlen(head) + 1;
    entry *added = malloc(sizeof *added + size);
    BENCH_CHECK(added != NULL);
    *added = (entry){.id = id, .payload = payload};
    memcpy(added->head, head, size);
    pthread_mutex_lock(&table_mutex);
    *table_link(head, id, true) = added;
    pthread_mutex_unlock(&table_mutex);
}

static inline int64_t table_take(const char *head, int64_t id)
{
    pthread_mutex_lock(&table_mutex);
    entry **link = table_link(head, id, false), *found = *link;
    BENCH_CHECK(found != NULL);
    *link = found->next;
    pthread_mutex_unlock(&table_mutex);
    int64_t payload = found->payload;
    free(found);
    return payload;
}

static int64_t table_pairs_each;

static inline void *table_write_and_take(void *head)
{
    for (int64_t i = 0; i < table_pairs_each; i++) {
        table_write(head, 0, i);
        BENCH_CHECK(table_take(head, 0) == i);
    }
    return NULL;
}

/* Shares `pairs` among `count` heads, one or two, with up to `threads` at work at once. Even one
 * has a thread of its own, since glibc leaves out the locking in a process that has none. */
static inline void table_time_pairs(int64_t pairs, int count, int threads)
{
    static char *const heads[] = {"job", "other"};
    pthread_t running[2];
    table_pairs_each = bench_share(pairs, count);
    int64_t start = bench_now();
    for (int i = 0; i < count; i++) {
        BENCH_CHECK(pthread_create(&running[i], NULL, table_write_and_take, heads[i]) == 0);
        BENCH_CHECK(threads > 1 || pthread_join(running[i], NULL) == 0);
    }
    for (int i = 0; threads > 1 && i < count; i++)
        BENCH_CHECK(pthread_join(running[i], NULL) == 0);
    bench_report_time("time", start, count * table_pairs_each);
}

#endif
