/* A watcher is a waiter that stays, and has its own copy of the pattern. */
#include "remote/store/waiters.h"

#include "sys/memory.h"

typedef struct watch {
    store_waiter waiter;
    ramie_arena arena;
} watch;

static void *duplicate(ramie_arena *arena, const void *data, size_t size)
{
    void *copy = ramie_arena_alloc(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

/* Makes a part of a pattern point only into the arena. Returns false for lack of memory. */
static bool keep(ramie_arena *arena, ramie_value *value)
{
    if (value->kind >= RAMIE_KIND_STRING && value->kind <= RAMIE_KIND_BLOB)
        return (value->as.text = duplicate(arena, value->as.text, value->size)) != NULL;
    if (value->kind == RAMIE_KIND_PREDICATE) {
        value->as.predicate = duplicate(arena, value->as.predicate, sizeof *value->as.predicate);
        return value->as.predicate != NULL;
    }
    bool is_map = value->kind == RAMIE_KIND_MAP;
    if (!is_map && value->kind != RAMIE_KIND_LIST && value->kind != RAMIE_KIND_RANGE)
        return true;
    size_t count = (size_t)value->size << is_map;
    ramie_value *items = duplicate(arena, value->as.items, count * sizeof *items);
    value->as.items = items;
    for (size_t i = 0; items && i < count; i++) {
        if (!keep(arena, &items[i]))
            return false;
    }
    return items != NULL;
}

static bool is_subscribed(const store_waiter *waiter)
{
    for (unsigned i = 0; i < waiter->partition_count; i++) {
        if (waiter->partitions[i].subscription != STORE_SUBSCRIBED)
            return false;
    }
    return true;
}

/* From the moment that it has its watcher, the listener tells it of every gap. */
static int begin(store_space *store, store_waiter *waiter, ramie_watcher *watcher)
{
    ramie_time deadline = ramie_after(store->patience);
    ramie_mutex_lock(&store->mutex);
    int error = ramie_redis_seat(store, waiter);
    error = error ? error : ramie_redis_start_listening(store);
    while (!error && !is_subscribed(waiter) && !store_is_closed(store)) {
        ramie_event_reset(&waiter->woken);
        ramie_mutex_unlock(&store->mutex);
        ramie_shield_begin();
        error = ramie_event_wait(&waiter->woken, deadline) ? -ENOTCONN : 0;
        ramie_shield_end();
        ramie_mutex_lock(&store->mutex);
    }
    waiter->watcher = watcher;
    if (store_is_closed(store))
        ramie_watcher_end(watcher, -EPIPE);
    ramie_mutex_unlock(&store->mutex);
    return error ? error : ramie_redis_enlist(waiter, RAMIE_NOWAIT);
}

int ramie_redis_watch(ramie_space *space, ramie_fields pattern, unsigned changes,
                      ramie_watcher *watcher, void **handle)
{
    watch *self = ramie_alloc_zeroed(sizeof *self);
    if (!self)
        return -ENOMEM;
    int error = keep(&self->arena, &pattern)
                    ? ramie_redis_prepare_waiter(store_of(space), &self->waiter, pattern)
                    : -ENOMEM;
    self->waiter.role = STORE_WATCHER;
    self->waiter.changes = changes;
    error = error ? error : begin(store_of(space), &self->waiter, watcher);
    if (error)
        ramie_redis_unwatch(space, self);
    else
        *handle = self;
    return error;
}

void ramie_redis_unwatch(ramie_space *space, void *handle)
{
    store_space *store = store_of(space);
    watch *self = handle;
    ramie_mutex_lock(&store->mutex);
    if (self->waiter.number)
        ramie_redis_unseat(store, &self->waiter, true);
    ramie_mutex_unlock(&store->mutex);
    ramie_output_free(&self->waiter.sieve.strings);
    ramie_arena_free(&self->arena);
    ramie_free(self, sizeof *self);
}
