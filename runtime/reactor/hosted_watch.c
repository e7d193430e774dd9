/* Most event loops allow one watcher a descriptor, so the cases of one host on one descriptor share
 * a slot, which asks the host for the union of their events.
 *
 * Invariant: outside these functions a slot's request is that union, unless another thread has
 * closed the descriptor. That thread may not call the hooks. It fails the cases and marks the slot
 * stale, and the host's thread withdraws the request before it runs any fiber. */
#include "reactor/hosted_watch.h"

#include "sched/wait.h"

#include <poll.h>
#include <string.h>

typedef struct slot {
    ramie_host_wait request;
    bool asked; /* the host has it */
    /* Under the lock. */
    bool stale;
    struct slot *next_stale;
    ramie_case_queue waiting;
} slot;

typedef struct ramie_host_watches {
    ramie_host *host;
    LIST_ENTRY(ramie_host_watches) link;
    ramie_spinlock lock; /* only the host's thread changes `slots`, so it reads them freely */
    slot **slots;        /* by descriptor; each lasts as long as the host */
    size_t capacity;
    slot *stale;
} ramie_host_watches;

static struct {
    ramie_spinlock lock; /* taken before any host's */
    _Atomic size_t count;
    LIST_HEAD(, ramie_host_watches) list;
} everyone;

static ramie_host_watches *watches_of(ramie_host *host)
{
    if (host->watches || !(host->watches = ramie_alloc_zeroed(sizeof *host->watches)))
        return host->watches;
    host->watches->host = host;
    ramie_spin_lock(&everyone.lock);
    LIST_INSERT_HEAD(&everyone.list, host->watches, link);
    ramie_bump(&everyone.count, 1, relaxed);
    ramie_spin_unlock(&everyone.lock);
    return host->watches;
}

static bool make_room(ramie_host_watches *watches, size_t fd)
{
    size_t old_capacity = watches->capacity, capacity = 2 * fd + 64;
    slot **old = watches->slots, **slots = ramie_alloc_zeroed(capacity * sizeof *slots);
    if (!slots)
        return false;
    if (old)
        memcpy(slots, old, old_capacity * sizeof *slots);
    ramie_spin_lock(&watches->lock);
    watches->slots = slots;
    watches->capacity = capacity;
    ramie_spin_unlock(&watches->lock);
    ramie_free(old, old_capacity * sizeof *slots);
    return true;
}

static slot *slot_of(ramie_host *host, int fd)
{
    ramie_host_watches *watches = watches_of(host);
    if (!watches || ((size_t)fd >= watches->capacity && !make_room(watches, (size_t)fd)))
        return NULL;
    slot *found = watches->slots[fd];
    if (found || !(found = ramie_alloc_zeroed(sizeof *found)))
        return found;
    found->request.fd = fd;
    ramie_spin_lock(&watches->lock);
    watches->slots[fd] = found;
    ramie_spin_unlock(&watches->lock);
    return found;
}

static void complete_all(ramie_case_queue *claimed)
{
    for (ramie_case *c; (c = claimed->first);) {
        ramie_case_queue_remove(claimed, c);
        ramie_case_complete(c, c->result);
    }
}

static void withdraw(ramie_host *host, slot *watched)
{
    if (watched->asked)
        ramie_host_call(host, withdraw, &watched->request);
    watched->asked = false;
}

static int ask(ramie_host *host, slot *watched, int events, pid_t child)
{
    watched->request = (ramie_host_wait){.fd = watched->request.fd, .events = events, .pid = child};
    ramie_this_thread()->locks++;
    int error =
        (child && host->hooks.process_wait ? host->hooks.process_wait
                                           : host->hooks.io_wait)(host->context, &watched->request);
    ramie_this_thread()->locks--;
    watched->asked = !error;
    return error;
}

/* Claims the cases that `events` concern, or all of them for an error, and then makes the request
 * agree with those that are left. */
static void deliver(ramie_host *host, slot *watched, int events)
{
    ramie_host_watches *watches = host->watches;
    ramie_case_queue claimed = {};
    ramie_spin_lock(&watches->lock);
    if (events && !watched->stale)
        ramie_watch_claim(&watched->waiting, events < 0 ? POLLERR : (uint32_t)events,
                          events < 0 ? events : 0, &claimed);
    const ramie_case *first = watched->waiting.first;
    int wanted = (int)ramie_watch_interest(&watched->waiting);
    pid_t child = first && first->kind->child ? first->kind->child(first) : 0;
    ramie_spin_unlock(&watches->lock);

    if (!first || wanted != watched->request.events)
        withdraw(host, watched);
    int error = first && !watched->asked ? ask(host, watched, wanted, child) : 0;
    complete_all(&claimed);
    if (error)
        deliver(host, watched, error < 0 ? error : -EINVAL);
}

void ramie_host_watches_settle(ramie_host *host)
{
    ramie_host_watches *watches = host->watches;
    for (;;) {
        ramie_spin_lock(&watches->lock);
        ramie_store(&host->unsettled, false, relaxed);
        slot *watched = watches->stale;
        if (watched) {
            watches->stale = watched->next_stale;
            watched->stale = false;
        }
        ramie_spin_unlock(&watches->lock);
        if (!watched)
            return;
        withdraw(host, watched);
        deliver(host, watched, 0);
    }
}

/* A hook's refusal completes the case, as any other thread might have at this point. */
int ramie_hosted_watch_arm(ramie_host *host, ramie_watch *watch, ramie_case *c)
{
    slot *watched = slot_of(host, watch->fd);
    if (!watched)
        return -ENOMEM;
    /* The watch's lock orders this with a close: it is refused here, or failed there. */
    ramie_spin_lock(&watch->lock);
    int refusal = ramie_watch_refusal(watch, c);
    ramie_spin_lock(&host->watches->lock);
    if (!refusal)
        ramie_case_queue_push(&watched->waiting, c);
    bool stale = watched->stale;
    ramie_spin_unlock(&host->watches->lock);
    ramie_spin_unlock(&watch->lock);
    if (stale)
        ramie_host_watches_settle(host);
    deliver(host, watched, 0);
    return refusal;
}

void ramie_hosted_watch_disarm(ramie_host *host, ramie_watch *watch, ramie_case *c)
{
    slot *watched = host->watches->slots[watch->fd];
    ramie_spin_lock(&host->watches->lock);
    ramie_case_queue_remove(&watched->waiting, c);
    ramie_spin_unlock(&host->watches->lock);
    deliver(host, watched, 0);
}

void ramie_scheduler_ready(ramie_host_wait *wait, int events)
{
    ramie_host *host = ramie_host_of_loop(__func__);
    ramie_watch *watch = ramie_watch_find(wait->fd);
    ramie_spin_lock(&watch->lock);
    ramie_watch_count_edges(watch, events < 0 ? 0 : (uint32_t)events);
    ramie_spin_unlock(&watch->lock);
    deliver(host, ramie_container_of(wait, slot, request), events);
}

static void fail(ramie_host_watches *watches, int fd, ramie_case_queue *claimed)
{
    ramie_spin_lock(&watches->lock);
    slot *watched = (size_t)fd < watches->capacity ? watches->slots[fd] : NULL;
    if (watched && watched->waiting.first) {
        ramie_watch_claim(&watched->waiting, POLLERR, -EBADF, claimed);
        if (!watched->stale) {
            watched->next_stale = watches->stale;
            watches->stale = watched;
        }
        watched->stale = true;
        ramie_store(&watches->host->unsettled, true, relaxed);
    }
    ramie_spin_unlock(&watches->lock);
}

void ramie_hosted_watches_fail(ramie_watch *watch)
{
    /* Relaxed: a host counts itself before it arms under the watch's lock, which the caller has
     * taken since. */
    if (ramie_likely(!ramie_load(&everyone.count, relaxed)))
        return;
    ramie_case_queue claimed = {};
    ramie_spin_lock(&everyone.lock);
    for (ramie_host_watches *each = LIST_FIRST(&everyone.list); each; each = LIST_NEXT(each, link))
        fail(each, watch->fd, &claimed);
    ramie_spin_unlock(&everyone.lock);
    ramie_host *host = ramie_this_thread()->host;
    if (host && ramie_load(&host->unsettled, relaxed))
        ramie_host_watches_settle(host);
    complete_all(&claimed);
}

void ramie_host_watches_close(ramie_host *host)
{
    ramie_host_watches *watches = host->watches;
    if (!watches)
        return;
    ramie_spin_lock(&everyone.lock);
    LIST_REMOVE(watches, link);
    ramie_bump(&everyone.count, (size_t)-1, relaxed);
    ramie_spin_unlock(&everyone.lock);
    for (size_t fd = 0; fd < watches->capacity; fd++)
        ramie_free(watches->slots[fd], sizeof(slot));
    ramie_free(watches->slots, watches->capacity * sizeof *watches->slots);
    ramie_free(watches, sizeof *watches);
}

void ramie_host_watches_after_fork(void)
{
    memset(&everyone, 0, sizeof everyone);
}
