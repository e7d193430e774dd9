/* A watcher is a waiter that stays, and has its own copy of the pattern. */
#include "remote/store/waiters.h"

#include "space/tuple.h"
#include "sys/memory.h"

typedef struct watch {
    store_waiter waiter;
    ramie_tuple *pattern;
} watch;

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
    int error = (self->pattern = ramie_pattern_copy(pattern))
                    ? ramie_redis_prepare_waiter(store_of(space), &self->waiter,
                                                 ramie_tuple_fields(self->pattern))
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
    ramie_tuple_free(self->pattern);
    ramie_free(self, sizeof *self);
}
