/* A watcher on a server, and a fiber that fetches its notices.
 *
 * The server's watcher goes with the connection. It is then made again, and since nobody knows what
 * happened meanwhile, the reader is told of one missed notice. */
#include "remote/client.h"

#include "sys/memory.h"

enum {
    SERVER_CAPACITY = 1 << 16,
    BATCH = 1024
};

typedef struct remote_watch {
    int64_t name;
    ramie_watcher *watcher;
    ramie_errand subscription;
    ramie_fiber *fiber;
} remote_watch;

static void post_all(ramie_watcher *watcher, const ramie_reply *reply)
{
    const ramie_leaf *leaves = ramie_reply_leaves(reply);
    for (size_t i = 0; i + 1 < ramie_reply_count(reply); i += 2)
        if (leaves[i + 1].tuple)
            ramie_watcher_post(watcher, (ramie_change)leaves[i].integer, leaves[i + 1].tuple);
        else
            ramie_watcher_miss(watcher, (uint64_t)leaves[i + 1].integer);
}

static void *fetch_notices(void *argument)
{
    remote_watch *watch = argument;
    ramie_errand next =
        ramie_errand_begin(&watch->subscription.client->space, "NEXT", RAMIE_RETRY_FREELY);
    ramie_errand_number(&next, watch->name);
    ramie_errand_text(&next, "COUNT");
    ramie_errand_number(&next, BATCH);
    int result;
    do {
        result = ramie_errand_send_until(&next, RAMIE_FOREVER);
        if (result == 0)
            post_all(watch->watcher, &next.reply);
        else if (result == -ESTALE && (result = ramie_errand_send(&watch->subscription)) == 0)
            ramie_watcher_miss(watch->watcher, 1);
    } while ((result == 0 || result == -ENOTCONN) && !ramie_cancelled());
    ramie_watcher_end(watch->watcher, ramie_cancelled() ? -EPIPE : result);
    ramie_errand_end(&next, 0);
    return NULL;
}

static void discard(remote_watch *watch)
{
    ramie_link_tell(&watch->subscription.client->main, "FORGET", watch->name);
    ramie_errand_end(&watch->subscription, 0);
    ramie_free(watch, sizeof *watch);
}

int ramie_client_watch(ramie_space *space, ramie_fields pattern, unsigned changes,
                       ramie_watcher *watcher, void **watch)
{
    static const char *const lists[] = {
        [RAMIE_WRITTEN] = "write",
        [RAMIE_TAKEN] = "take",
        [RAMIE_LAPSED] = "lapse",
        [RAMIE_WRITTEN | RAMIE_TAKEN] = "write,take",
        [RAMIE_WRITTEN | RAMIE_LAPSED] = "write,lapse",
        [RAMIE_TAKEN | RAMIE_LAPSED] = "take,lapse",
        [RAMIE_ALL_CHANGES] = "write,take,lapse",
    };
    if (!(changes & RAMIE_ALL_CHANGES))
        return -EINVAL;
    remote_watch *made = ramie_alloc(sizeof *made);
    if (!made)
        return -ENOMEM;
    *made = (remote_watch){ramie_fetch_add(&ramie_client_of(space)->watchers_made, 1, relaxed),
                           watcher, ramie_errand_begin(space, "NOTIFY", RAMIE_RETRY_FREELY), NULL};
    ramie_errand *errand = &made->subscription;
    ramie_errand_number(errand, made->name);
    ramie_errand_fields(errand, pattern, NULL, 0);
    ramie_errand_text(errand, "CHANGES");
    ramie_errand_text(errand, lists[changes & RAMIE_ALL_CHANGES]);
    ramie_errand_text(errand, "CAPACITY");
    ramie_errand_number(errand, SERVER_CAPACITY);
    int result = ramie_errand_send(errand);
    if (result == 0)
        result = ramie_spawn(&made->fiber, fetch_notices, made);
    if (result < 0)
        discard(made);
    else
        *watch = made;
    return result;
}

void ramie_client_unwatch(ramie_space *, void *watch)
{
    ramie_cancel_and_join(((remote_watch *)watch)->fiber, NULL);
    discard(watch);
}
