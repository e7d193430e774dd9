/* Invariant: an entry whose end the space does not see to has a keeper, a fiber that sleeps until
 * the term runs out, asks the renewer if there is one, and otherwise ends the entry. An entry that
 * has ended stays so.
 *
 * A renewed tuple's lifetime in the space exceeds its term by the time that the renewer may take,
 * so it goes even if this server dies and its store lives on. */
#include "remote/drb/entry.h"

#include "remote/drb/registry.h"
#include "sys/memory.h"

/* A renewer that answers with next to no time is asked no more often than this. */
static const int64_t shortest_renewal = 5 * RAMIE_MILLISECOND;

typedef struct ramie_drb_renewer {
    ramie_address requester;
    ramie_drb_remote remote;
    char id[];
} ramie_drb_renewer;

static ramie_drb_renewer *copy_renewer(const ramie_drb_remote *remote,
                                       const ramie_address *requester)
{
    ramie_drb_renewer *copy = ramie_alloc(sizeof *copy + remote->id.size);
    if (copy) {
        memcpy(copy->id, remote->id.as.text, remote->id.size);
        copy->requester = *requester;
        copy->remote = (ramie_drb_remote){remote->port, ramie_blob(copy->id, remote->id.size)};
    }
    return copy;
}

static void free_renewer(ramie_drb_renewer *renewer)
{
    if (renewer)
        ramie_free(renewer, sizeof *renewer + renewer->remote.id.size);
}

ramie_drb_entry *ramie_drb_entry_new(ramie_drb_registry *registry, ramie_drb_kind kind,
                                     uint64_t key, size_t size)
{
    ramie_drb_entry *entry = ramie_alloc_zeroed(size);
    if (entry)
        *entry = (ramie_drb_entry){.key = key,
                                   .kind = kind,
                                   .registry = registry,
                                   .references = 1,
                                   .born = ramie_now(),
                                   .size = size,
                                   .term.deadline = RAMIE_FOREVER};
    return entry;
}

void ramie_drb_entry_release(ramie_drb_entry *entry)
{
    /* Each holder releases its writes, and the last acquires them all. */
    if (ramie_fetch_sub(&entry->references, 1, acq_rel) > 1)
        return;
    if (entry->destroy)
        entry->destroy(entry);
    free_renewer(entry->renewer);
    ramie_free(entry, entry->size);
}

static bool is_in_space(const ramie_drb_entry *entry)
{
    return !(entry->key & RAMIE_DRB_OWN_KEY);
}

bool ramie_drb_entry_has_expired(const ramie_drb_entry *entry)
{
    return !entry->renewer && entry->term.deadline <= ramie_now();
}

/* Tells the space how long the tuple has left. */
static int set_lifetime(ramie_drb_entry *entry)
{
    ramie_space *space = entry->registry->service->space;
    int64_t lifetime = ramie_drb_lifetime(entry->term, entry->renewer);
    return lifetime < 0 || entry->is_canceled ? ramie_space_cancel(space, entry->key)
                                              : ramie_space_renew(space, entry->key, lifetime);
}

bool ramie_drb_entry_is_stored(ramie_drb_entry *entry)
{
    return is_in_space(entry) && !entry->is_canceled && !ramie_drb_entry_has_expired(entry) &&
           set_lifetime(entry) != -ESTALE;
}

/* Acts on a change of term or a cancellation. Being taken does not end an entry. */
static int apply(ramie_drb_entry *entry)
{
    int error = is_in_space(entry) ? set_lifetime(entry) : 0;
    if (entry->is_canceled || ramie_drb_entry_has_expired(entry)) {
        ramie_event_set(&entry->ended);
        if (entry->stop)
            entry->stop(entry);
    }
    ramie_event_set(&entry->changed);
    return error == -ESTALE ? 0 : error;
}

/* Called with the lock, which it gives up meanwhile. A renewal that came meanwhile prevails. */
static void ask_renewer(ramie_drb_entry *entry)
{
    ramie_drb_renewer *asked = copy_renewer(&entry->renewer->remote, &entry->renewer->requester);
    ramie_drb_term term = {RAMIE_NOWAIT, -1};
    if (asked) {
        ramie_drb_line line = {.service = entry->registry->service, .requester = asked->requester};
        ramie_mutex_unlock(&entry->lock);
        (void)ramie_drb_ask_renewer(&line, &asked->remote, &term);
        ramie_drb_hang_up(&line);
        free_renewer(asked);
        ramie_mutex_lock(&entry->lock);
    }
    if (ramie_event_is_set(&entry->changed) || ramie_cancelled())
        return;
    entry->term = term;
    if (term.deadline == RAMIE_NOWAIT || term.deadline == RAMIE_FOREVER) {
        free_renewer(entry->renewer);
        entry->renewer = NULL;
    }
    (void)apply(entry);
}

static bool needs_keeper(ramie_drb_entry *entry)
{
    return !ramie_event_is_set(&entry->ended) &&
           (entry->renewer ||
            (entry->kind != RAMIE_DRB_TUPLE && entry->term.deadline != RAMIE_FOREVER));
}

static void *keep(void *argument)
{
    ramie_drb_entry *entry = argument;
    ramie_time earliest = 0;
    ramie_mutex_lock(&entry->lock);
    while (needs_keeper(entry) && !ramie_cancelled()) {
        ramie_time due = entry->term.deadline > earliest ? entry->term.deadline : earliest;
        ramie_event_reset(&entry->changed);
        ramie_mutex_unlock(&entry->lock);
        int result = ramie_event_wait(&entry->changed, due);
        ramie_mutex_lock(&entry->lock);
        if (result != -ETIMEDOUT || ramie_event_is_set(&entry->changed))
            continue;
        if (entry->renewer && (!is_in_space(entry) || ramie_drb_entry_is_stored(entry))) {
            ask_renewer(entry);
            earliest = ramie_after(shortest_renewal);
        } else {
            free_renewer(entry->renewer);
            entry->renewer = NULL;
            (void)apply(entry);
        }
    }
    entry->keeper = NULL;
    ramie_mutex_unlock(&entry->lock);
    ramie_wait_group *keepers = &entry->registry->keepers;
    ramie_drb_entry_release(entry);
    ramie_wait_group_done(keepers);
    return NULL;
}

/* It clears `keeper` under the lock before it ends, so the handle is good while it is set. */
static int start_keeper(ramie_drb_entry *entry)
{
    int error = ramie_spawn(&entry->keeper, keep, entry);
    if (error)
        return error;
    ramie_detach(entry->keeper);
    /* Relaxed: the caller has a reference, and the keeper waits for the lock. */
    ramie_fetch_add(&entry->references, 1, relaxed);
    ramie_wait_group_add(&entry->registry->keepers, 1);
    return 0;
}

int ramie_drb_entry_renew(ramie_drb_entry *entry, ramie_drb_term *term,
                          const ramie_drb_remote *renewer, const ramie_address *requester)
{
    ramie_drb_renewer *copy = renewer->port ? copy_renewer(renewer, requester) : NULL;
    if (renewer->port && !copy)
        return -ENOMEM;
    int error = 0;
    ramie_mutex_lock(&entry->lock);
    if (ramie_drb_entry_has_expired(entry)) {
        free_renewer(copy);
        *term = entry->term;
    } else {
        free_renewer(entry->renewer);
        entry->renewer = copy;
        entry->term = *term;
        error = apply(entry);
        if (!error && !entry->keeper && needs_keeper(entry))
            error = start_keeper(entry);
    }
    ramie_mutex_unlock(&entry->lock);
    return error;
}

int ramie_drb_entry_cancel(ramie_drb_entry *entry)
{
    ramie_mutex_lock(&entry->lock);
    entry->is_canceled = true;
    int error = apply(entry);
    ramie_mutex_unlock(&entry->lock);
    return error;
}

void ramie_drb_entry_abandon(ramie_drb_entry *entry)
{
    ramie_mutex_lock(&entry->lock);
    /* So that a renewal which races this starts no other. */
    ramie_event_set(&entry->ended);
    if (entry->keeper)
        ramie_cancel(entry->keeper);
    ramie_mutex_unlock(&entry->lock);
}
