/* Invariant: a tuple's entry is dropped only once the tuple has left the space. A ticket with no
 * entry is therefore either unchanged, or of a tuple that is gone and was born no later than
 * `forgotten`, which Ruby sees as it would an entry that Rinda has collected. */
#include "remote/drb/registry.h"

#include "remote/drb/fault.h"
#include "sys/memory.h"
#include "sys/syscall.h"

#include <search.h>
#include <sys/random.h>

enum {
    MAX_SWEPT = 1 << 20,
    FIRST_SWEEP = 1024,
    MAX_WATCHERS = 4096
};

/* Rinda keeps an entry for up to its sweep's period, so programs may count on that long. */
static const int64_t retention = 60 * RAMIE_SECOND;

static int compare_keys(const void *left, const void *right)
{
    uint64_t first = ((const ramie_drb_entry *)left)->key;
    uint64_t second = ((const ramie_drb_entry *)right)->key;
    return (first > second) - (first < second);
}

/* A client may still ask after these once they are over, so they stay for a while. */
static bool is_swept(ramie_drb_kind kind)
{
    return kind == RAMIE_DRB_TUPLE || kind == RAMIE_DRB_WAIT;
}

static void **tree_for(ramie_drb_registry *registry, ramie_drb_kind kind)
{
    return is_swept(kind) ? &registry->swept : &registry->others;
}

int ramie_drb_registry_new(ramie_drb_registry **registry, ramie_service *service)
{
    uint64_t nonce;
    long result = ramie_syscall(getrandom, &nonce, sizeof nonce, GRND_INSECURE);
    if (result < 0)
        return (int)result;
    if (!(*registry = ramie_alloc(sizeof **registry)))
        return -ENOMEM;
    **registry = (ramie_drb_registry){.service = service, .nonce = nonce, .sweep_at = FIRST_SWEEP};
    return 0;
}

static void discard(void *entry)
{
    ramie_drb_entry_abandon(entry);
    ramie_drb_entry_release(entry);
}

void ramie_drb_registry_free(ramie_drb_registry *registry)
{
    tdestroy(registry->swept, discard);
    tdestroy(registry->others, discard);
    ramie_shield_begin();
    ramie_wait_group_wait(&registry->keepers, RAMIE_FOREVER);
    ramie_shield_end();
    ramie_free(registry, sizeof *registry);
}

uint64_t ramie_drb_new_key(ramie_drb_registry *registry)
{
    /* Relaxed: it only has to be unique. */
    return RAMIE_DRB_OWN_KEY | ramie_fetch_add(&registry->own_keys, 1, relaxed);
}

ramie_drb_ticket ramie_drb_ticket_of(const ramie_drb_entry *entry)
{
    return (ramie_drb_ticket){
        .nonce = entry->registry->nonce, .key = entry->key, .kind = entry->kind};
}

static void drop(ramie_drb_entry *entry)
{
    ramie_drb_registry *registry = entry->registry;
    tdelete(entry, tree_for(registry, entry->kind), compare_keys);
    registry->swept_count -= is_swept(entry->kind);
    registry->watcher_count -= entry->kind == RAMIE_DRB_WATCHER;
    if (entry->kind == RAMIE_DRB_TUPLE && entry->born > registry->forgotten)
        registry->forgotten = entry->born;
    discard(entry);
}

static void collect(const void *node, VISIT visit, void *list)
{
    ramie_drb_entry *entry = *(ramie_drb_entry *const *)node;
    if (visit == postorder || visit == leaf) {
        entry->next = *(ramie_drb_entry **)list;
        *(ramie_drb_entry **)list = entry;
    }
}

/* Linked through `next`, since a tree cannot be changed while it is walked. */
static ramie_drb_entry *list_of(const void *tree)
{
    ramie_drb_entry *list = NULL;
    twalk_r(tree, collect, &list);
    return list;
}

/* Comes each time that the count has doubled, and at the limit once a second. */
static void sweep(ramie_drb_registry *registry)
{
    ramie_time now = ramie_now();
    bool is_full = registry->swept_count == MAX_SWEPT;
    if (is_full && now - registry->last_sweep < RAMIE_SECOND)
        return;
    for (ramie_drb_entry *entry = list_of(registry->swept), *next; entry; entry = next) {
        next = entry->next;
        if ((!is_full && now - entry->used < retention) || !ramie_mutex_try_lock(&entry->lock))
            continue;
        /* Relaxed: as in evict_watcher(). */
        bool is_needed =
            ramie_load(&entry->references, relaxed) > 1 || ramie_drb_entry_is_stored(entry);
        ramie_mutex_unlock(&entry->lock);
        if (!is_needed)
            drop(entry);
    }
    size_t doubled = 2 * registry->swept_count + FIRST_SWEEP;
    registry->sweep_at = doubled < MAX_SWEPT ? doubled : MAX_SWEPT;
    registry->last_sweep = ramie_now();
}

/* One that has ended goes first, and one that a client is waiting on never. */
static void evict_watcher(ramie_drb_registry *registry)
{
    ramie_drb_entry *victim = NULL;
    ramie_time oldest = RAMIE_FOREVER;
    for (ramie_drb_entry *entry = list_of(registry->others); entry; entry = entry->next) {
        if (entry->kind != RAMIE_DRB_WATCHER || !ramie_mutex_try_lock(&entry->lock))
            continue;
        /* Relaxed: no request can gain a reference without the registry's lock. */
        bool is_idle = ramie_load(&entry->references, relaxed) == (entry->keeper ? 2 : 1);
        ramie_mutex_unlock(&entry->lock);
        ramie_time rank = entry->used - (ramie_event_is_set(&entry->ended) ? RAMIE_FOREVER : 0);
        if (is_idle && rank < oldest) {
            victim = entry;
            oldest = rank;
        }
    }
    if (victim)
        drop(victim);
}

static void share(ramie_drb_entry *entry)
{
    /* Relaxed: the caller or the registry holds a reference already. */
    ramie_fetch_add(&entry->references, 1, relaxed);
    entry->used = ramie_now();
}

static int insert(ramie_drb_entry *entry)
{
    ramie_drb_registry *registry = entry->registry;
    bool to_sweep = is_swept(entry->kind), is_watcher = entry->kind == RAMIE_DRB_WATCHER;
    if (to_sweep && registry->swept_count >= registry->sweep_at)
        sweep(registry);
    if (is_watcher && registry->watcher_count == MAX_WATCHERS)
        evict_watcher(registry);
    if ((to_sweep && registry->swept_count == MAX_SWEPT) ||
        (is_watcher && registry->watcher_count == MAX_WATCHERS))
        return RAMIE_DRB_CROWDED;
    ramie_drb_entry **node = tsearch(entry, tree_for(registry, entry->kind), compare_keys);
    if (!node)
        return -ENOMEM;
    if (*node != entry)
        return RAMIE_DRB_NO_OBJECT; /* a forged ticket has taken its key */
    registry->swept_count += to_sweep;
    registry->watcher_count += is_watcher;
    share(entry);
    return 0;
}

int ramie_drb_register(ramie_drb_entry *entry)
{
    ramie_mutex_lock(&entry->registry->lock);
    int error = insert(entry);
    ramie_mutex_unlock(&entry->registry->lock);
    return error;
}

void ramie_drb_unregister(ramie_drb_entry *entry)
{
    ramie_drb_registry *registry = entry->registry;
    ramie_mutex_lock(&registry->lock);
    drop(entry);
    ramie_mutex_unlock(&registry->lock);
}

static int redeem(ramie_drb_registry *registry, const ramie_drb_ticket *ticket,
                  ramie_drb_entry **made)
{
    ramie_drb_entry *entry =
        ramie_drb_entry_new(registry, RAMIE_DRB_TUPLE, ticket->key, sizeof *entry);
    if (!entry)
        return -ENOMEM;
    entry->born = ticket->born < entry->born ? ticket->born : entry->born;
    entry->term = ticket->term;
    bool is_forgotten = entry->born <= registry->forgotten && !ramie_drb_entry_is_stored(entry);
    int error = is_forgotten ? RAMIE_DRB_NO_OBJECT : insert(entry);
    if (error)
        ramie_drb_entry_release(entry);
    else
        *made = entry;
    return error;
}

int ramie_drb_find_entry(ramie_drb_registry *registry, const ramie_drb_ticket *ticket,
                         ramie_drb_entry **entry)
{
    if (ticket->nonce != registry->nonce)
        return RAMIE_DRB_NO_OBJECT;
    int error = RAMIE_DRB_NO_OBJECT;
    ramie_mutex_lock(&registry->lock);
    ramie_drb_entry **node = tfind(&(ramie_drb_entry){.key = ticket->key},
                                   tree_for(registry, ticket->kind), compare_keys);
    if (node) {
        share(*entry = *node);
        error = 0;
    } else if (ticket->kind == RAMIE_DRB_TUPLE) {
        error = redeem(registry, ticket, entry);
    }
    ramie_mutex_unlock(&registry->lock);
    return error;
}
