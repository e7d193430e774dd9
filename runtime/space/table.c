/* After Liu, Zhang and Spear, "Dynamic-Sized Nonblocking Hash Tables". Each bucket is a set. A new
 * level starts with every bucket unborn; whoever must change one first freezes the older buckets
 * that it comes from, and copies their members. So nobody waits for a resize.
 *
 * Invariant: a level is replaced only once all of its buckets are born. */
#include "space/table.h"

static size_t size_of(size_t mask)
{
    return sizeof(ramie_level) + (mask + 1) * sizeof(ramie_set);
}

static void destroy_level(ramie_garbage *garbage)
{
    ramie_level *level = (ramie_level *)garbage;
    for (size_t i = 0; i <= level->mask; i++) {
        uintptr_t word = ramie_load(&level->buckets[i], relaxed);
        if (word != RAMIE_UNBORN)
            ramie_members_free(ramie_members_of(word));
    }
    ramie_free(level, size_of(level->mask));
}

void *ramie_table_find_unborn(ramie_level *level, uint64_t key)
{
    ramie_level *older = ramie_load(&level->older, seq_cst);
    ramie_level *holder = older ? older : level;
    return ramie_members_find(ramie_set_members(&holder->buckets[key & holder->mask]), key);
}

/* A walk of a large table would wait for memory twice for each item. */
static void prefetch_ahead(ramie_level *level, size_t bucket)
{
    if (bucket + 16 > level->mask)
        return;
    __builtin_prefetch((void *)ramie_load(&level->buckets[bucket + 16], relaxed));
    uintptr_t word = ramie_load(&level->buckets[bucket + 4], seq_cst);
    const ramie_members *members = word == RAMIE_UNBORN ? NULL : ramie_members_of(word);
    for (size_t i = 0; members && i < members->count; i++)
        ramie_item_prefetch(members->all[i].item);
}

typedef bool member_visitor(const ramie_member *member, void *context);

/* Visits the members of `source`, which is `level` or its older one, that belong in a bucket. */
static bool each_of_bucket(ramie_level *source, const ramie_level *level, size_t bucket,
                           member_visitor *visit, void *context)
{
    for (size_t at = bucket & source->mask; at <= source->mask; at += level->mask + 1) {
        const ramie_members *members = ramie_set_members(&source->buckets[at]);
        for (size_t i = 0; members && i < members->count; i++) {
            if ((members->all[i].key & level->mask) == bucket && visit(&members->all[i], context))
                return true;
        }
    }
    return false;
}

typedef struct heirs {
    ramie_members *members; /* NULL while they are only counted */
    size_t count;
} heirs;

static bool inherit(const ramie_member *member, void *context)
{
    heirs *found = context;
    if (found->members)
        found->members->all[found->count] = *member;
    found->count++;
    return false;
}

/* Makes sure that a bucket is born. False when memory runs out. */
static bool bear(ramie_level *level, size_t bucket)
{
    ramie_level *older = ramie_load(&level->older, seq_cst);
    uintptr_t unborn = RAMIE_UNBORN;
    if (!older || ramie_load(&level->buckets[bucket], seq_cst) != unborn)
        return true;
    for (size_t at = bucket & older->mask; at <= older->mask; at += level->mask + 1)
        ramie_fetch_or(&older->buckets[at], RAMIE_FROZEN, seq_cst);
    heirs found = {};
    each_of_bucket(older, level, bucket, inherit, &found);
    if (found.count) {
        found = (heirs){.members = ramie_members_new(found.count)};
        if (!found.members)
            return false;
        each_of_bucket(older, level, bucket, inherit, &found);
    }
    if (!ramie_cas(&level->buckets[bucket], &unborn, (uintptr_t)found.members, seq_cst))
        ramie_members_free(found.members);
    return true;
}

static bool bear_all(ramie_level *level)
{
    for (size_t i = 0; i <= level->mask && ramie_load(&level->older, relaxed); i++) {
        if (!bear(level, i))
            return false;
    }
    ramie_level *older = ramie_exchange(&level->older, NULL, seq_cst);
    if (older)
        ramie_retire(&older->garbage, 8 * size_of(older->mask), destroy_level);
    return true;
}

/* Replaces `level`, which may be NULL, unless someone else has. False when memory runs out. */
static bool resize(struct ramie_shard *shard, ramie_level *level, size_t mask)
{
    ramie_level *newer = !level || bear_all(level) ? ramie_alloc(size_of(mask)) : NULL;
    if (!newer)
        return false;
    newer->mask = mask;
    atomic_init(&newer->older, level);
    for (size_t i = 0; i <= mask; i++)
        atomic_init(&newer->buckets[i], level ? RAMIE_UNBORN : 0);
    if (ramie_cas(&shard->level, &level, newer, seq_cst))
        return bear_all(newer);
    ramie_free(newer, size_of(mask));
    return true;
}

static void count_change(struct ramie_shard *shard, ramie_level *level, int64_t change)
{
    int64_t count = ramie_fetch_add(&shard->count, change, relaxed) + change;
    int64_t buckets = (int64_t)level->mask + 1;
    /* While a resize is under way, only its maker does more than its own bucket. */
    if (ramie_load(&level->older, relaxed) && count < 8 * buckets)
        return;
    if (count > 2 * buckets)
        resize(shard, level, 4 * level->mask + 3);
    else if (count < buckets / 8)
        resize(shard, level, level->mask / 4);
}

size_t ramie_table_count(ramie_table *table)
{
    int64_t count = 0;
    for (size_t shard = 0; shard < RAMIE_COUNT_OF(table->shards); shard++)
        count += ramie_load(&table->shards[shard].count, relaxed);
    return count > 0 ? (size_t)count : 0;
}

int ramie_table_swap(ramie_table *table, uint64_t key, void *expected, void *desired)
{
    struct ramie_shard *shard = ramie_table_shard(table, key);
    for (;;) {
        ramie_level *level = ramie_load(&shard->level, seq_cst);
        if (level ? !bear(level, key & level->mask) : !resize(shard, NULL, 0))
            return -ENOMEM;
        if (!level)
            continue;
        int result = ramie_set_swap(&level->buckets[key & level->mask], key, expected, desired);
        if (!result && !expected != !desired)
            count_change(shard, level, desired ? 1 : -1);
        if (result != -EROFS)
            return result;
    }
}

typedef struct visit_of_items {
    ramie_item_visitor *visit;
    void *context;
} visit_of_items;

static bool visit_item(const ramie_member *member, void *context)
{
    const visit_of_items *items = context;
    return items->visit(member->item, items->context);
}

bool ramie_table_each(ramie_table *table, ramie_item_visitor *visit, void *context)
{
    visit_of_items items = {visit, context};
    for (size_t shard = 0; shard < RAMIE_COUNT_OF(table->shards); shard++) {
        ramie_level *level = ramie_load(&table->shards[shard].level, seq_cst);
        ramie_level *older = level ? ramie_load(&level->older, seq_cst) : NULL;
        for (size_t i = 0; level && i <= level->mask; i++) {
            prefetch_ahead(level, i);
            bool unborn = older && ramie_load(&level->buckets[i], seq_cst) == RAMIE_UNBORN;
            if (each_of_bucket(unborn ? older : level, level, i, visit_item, &items))
                return true;
        }
    }
    return false;
}

static bool destroy_item(void *item, void *context)
{
    void (**destroy)(ramie_garbage *) = context;
    (*destroy)(item);
    return false;
}

void ramie_table_clear(ramie_table *table, void (*destroy)(ramie_garbage *))
{
    ramie_table_each(table, destroy_item, &destroy);
    for (size_t shard = 0; shard < RAMIE_COUNT_OF(table->shards); shard++) {
        for (ramie_level *level = ramie_load(&table->shards[shard].level, relaxed), *older; level;
             level = older) {
            older = ramie_load(&level->older, relaxed);
            destroy_level(&level->garbage);
        }
    }
}
