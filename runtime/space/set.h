/* A few items under distinct keys, in an array that is replaced whole and never changed. All calls
 * but ramie_set_clear() are made in a section. */
#pragma once

#include "space/epoch.h"

typedef struct ramie_member {
    uint64_t key;
    void *item;
} ramie_member;

typedef struct ramie_members {
    ramie_garbage garbage;
    size_t count;
    ramie_member all[];
} ramie_members;

/* A ramie_members * or, when empty, zero. */
typedef _Atomic uintptr_t ramie_set;

enum {
    RAMIE_FROZEN = 1 /* set by a table: it changes no more */
};

RAMIE_INLINE ramie_members *ramie_members_of(uintptr_t word)
{
    return (ramie_members *)(word & ~(uintptr_t)RAMIE_FROZEN);
}

/* NULL if it is empty. Sequentially consistent, as is each change: waiters and writers, and writers
 * and indexes, each publish on one side and then look at the other. */
RAMIE_INLINE ramie_members *ramie_set_members(ramie_set *set)
{
    return ramie_members_of(ramie_load(set, seq_cst));
}

RAMIE_INLINE void *ramie_members_find(const ramie_members *members, uint64_t key)
{
    for (size_t i = 0; members && i < members->count; i++) {
        if (members->all[i].key == key)
            return members->all[i].item;
    }
    return NULL;
}

/* Returns NULL when memory runs out. Freeing accepts NULL. */
ramie_members *ramie_members_new(size_t count);
void ramie_members_free(ramie_members *members);

/* Replaces the item under `key`, if it is `expected`, with `desired`; NULL stands for none. Returns
 * 0, -EEXIST (it is another), -EROFS (frozen) or -ENOMEM. */
int ramie_set_swap(ramie_set *set, uint64_t key, void *expected, void *desired);

/* For a set that nobody can reach: calls `destroy` on each item. */
void ramie_set_clear(ramie_set *set, void (*destroy)(ramie_garbage *));
