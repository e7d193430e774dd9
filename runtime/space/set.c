#include "space/set.h"

static size_t size_of(size_t count)
{
    return sizeof(ramie_members) + count * sizeof(ramie_member);
}

ramie_members *ramie_members_new(size_t count)
{
    ramie_members *members = ramie_pool_alloc(size_of(count));
    if (members)
        members->count = count;
    return members;
}

void ramie_members_free(ramie_members *members)
{
    if (members)
        ramie_pool_free(members, size_of(members->count));
}

static void destroy_members(ramie_garbage *garbage)
{
    ramie_members_free((ramie_members *)garbage);
}

int ramie_set_swap(ramie_set *set, uint64_t key, void *expected, void *desired)
{
    for (uintptr_t word = ramie_load(set, seq_cst); !(word & RAMIE_FROZEN);) {
        ramie_members *old = ramie_members_of(word), *changed = NULL;
        if (ramie_members_find(old, key) != expected)
            return -EEXIST;
        size_t old_count = old ? old->count : 0, count = old_count - !!expected + !!desired;
        if (count && !(changed = ramie_members_new(count)))
            return -ENOMEM;
        for (size_t from = 0, to = 0; changed && from < old_count; from++) {
            if (old->all[from].key != key)
                changed->all[to++] = old->all[from];
        }
        if (changed && desired)
            changed->all[count - 1] = (ramie_member){key, desired};
        if (ramie_cas(set, &word, (uintptr_t)changed, seq_cst)) {
            if (old)
                ramie_retire(&old->garbage, size_of(old_count), destroy_members);
            return 0;
        }
        ramie_members_free(changed);
    }
    return -EROFS;
}

void ramie_set_clear(ramie_set *set, void (*destroy)(ramie_garbage *))
{
    ramie_members *members = ramie_set_members(set);
    for (size_t i = 0; members && i < members->count; i++)
        destroy(members->all[i].item);
    ramie_members_free(members);
}
