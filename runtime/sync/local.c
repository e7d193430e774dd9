/* Fiber-local storage. A key gets a number when it is first set, and keeps it for ever; each fiber
 * that sets one has a table by that number, which only the fiber itself touches. */
#include "sync/claims.h"

#include <ramie/local.h>

#include <string.h>

typedef struct RAMIE_OVERLAY local_key {
    void (*destroy)(void *value);
    _Atomic uint32_t number; /* from 1; 0 until it has one */
} local_key;

static_assert(sizeof(local_key) == sizeof(ramie_local), "it overlays the public struct");

typedef struct local_entry {
    void *value;
    void (*destroy)(void *value);
} local_entry;

typedef struct local_table {
    uint32_t size;
    local_entry entries[];
} local_table;

/* Destructors that set values for longer than this will never finish. */
enum {
    MAX_ROUNDS = 100
};

static size_t table_bytes(uint32_t size)
{
    return sizeof(local_table) + size * sizeof(local_entry);
}

static local_entry *find(const ramie_fiber *self, uint32_t number)
{
    local_table *table = self->extra ? self->extra->locals : NULL;
    return table && number - 1 < table->size ? &table->entries[number - 1] : NULL;
}

/* A destructor may grow the table, so each entry is looked up afresh. Returns whether any ran. */
static bool destroy_values(ramie_fiber *self)
{
    bool any = false;
    local_entry *entry;
    for (uint32_t number = 1; (entry = find(self, number)); number++) {
        local_entry old = *entry;
        if (old.value && old.destroy) {
            entry->value = NULL;
            old.destroy(old.value);
            any = true;
        }
    }
    return any;
}

static void drop_locals(ramie_fiber *self)
{
    self->shields++;
    for (int round = 0; destroy_values(self); round++)
        if (round == MAX_ROUNDS)
            ramie_panic("the destructors of fiber-local values keep setting new ones");
    self->shields--;
    local_table *table = self->extra->locals;
    ramie_free(table, table_bytes(table->size));
    self->extra->locals = NULL;
    self->extra->drop_locals = NULL;
}

/* Returns 0 if all numbers are taken. Relaxed throughout: a number publishes nothing. */
static uint32_t assign_number(local_key *key)
{
    static _Atomic uint32_t issued;
    uint32_t last = ramie_load(&issued, relaxed);
    while (last < RAMIE_MAX_LOCALS && !ramie_cas(&issued, &last, last + 1, relaxed))
        ;
    uint32_t number = 0;
    uint32_t fresh = last < RAMIE_MAX_LOCALS ? last + 1 : 0;
    return ramie_cas(&key->number, &number, fresh, relaxed) ? fresh : number;
}

static bool grow(ramie_fiber *self, uint32_t number)
{
    ramie_fiber_extra *extra = ramie_fiber_extend(self);
    if (!extra)
        return false;
    local_table *table = extra->locals;
    uint32_t old_size = table ? table->size : 0;
    uint32_t size = number > 2 * old_size ? number : 2 * old_size;
    local_table *larger = ramie_alloc_zeroed(table_bytes(size));
    if (!larger)
        return false;
    if (table)
        memcpy(larger, table, table_bytes(old_size));
    ramie_free(table, table_bytes(old_size));
    larger->size = size;
    extra->locals = larger;
    extra->drop_locals = drop_locals;
    return true;
}

void *ramie_local_get(ramie_local *key)
{
    local_entry *entry = find(ramie_self(), ramie_load(&((local_key *)key)->number, relaxed));
    return entry ? entry->value : NULL;
}

int ramie_local_set(ramie_local *key, void *value)
{
    ramie_fiber *self = ramie_self();
    if (ramie_fiber_is_stackless(self))
        return -ENOTSUP;
    uint32_t number = ramie_load(&((local_key *)key)->number, relaxed);
    if (!number)
        number = assign_number((local_key *)key);
    if (!number)
        return -ENOSPC;
    if (!find(self, number) && !grow(self, number))
        return -ENOMEM;
    *find(self, number) = (local_entry){value, key->destroy};
    return 0;
}
