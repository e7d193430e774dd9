/* An epoch ends when every open section began in it. Garbage is stamped with an epoch no older than
 * its unlinking, and is destroyed three epochs later. Two would be enough but that a slow thread
 * may publish a pointer that it read before the unlinking, and take it back before it leaves. */
#include "space/epoch.h"

#include "sys/spinlock.h"

#include <pthread.h>

enum {
    GRACE = 3,
    /* A participant that has not collected for this many epochs is relieved of its garbage. */
    NEGLECT = 16,
    /* So much at once is a large tuple, and worth freeing now. */
    URGENT_BYTES = 4 * RAMIE_COLLECT_AT
};

typedef struct ramie_batch {
    struct ramie_batch *next;
    ramie_garbage *first;
    uint64_t epoch;
} ramie_batch;

/* Threads that find no memory for a participant share this one, a section at a time. */
static ramie_participant reserve = {.in_use = true};
static ramie_spinlock reserve_lock;

struct ramie_epochs ramie_epochs = {.participants = &reserve};

static pthread_key_t exit_key;

static ramie_participant *first_participant(void)
{
    /* Sequentially consistent: whoever misses a newcomer precedes its first section. */
    return ramie_load(&ramie_epochs.participants, seq_cst);
}

static bool end_epoch(void)
{
    uint64_t now = ramie_load(&ramie_epochs.now, seq_cst);
    for (ramie_participant *other = first_participant(); other; other = other->next) {
        uintptr_t state = ramie_load(&other->state, seq_cst);
        if (state & RAMIE_IN_SECTION && state / 2 != now)
            return false;
    }
    ramie_cas(&ramie_epochs.now, &now, now + 1, seq_cst);
    return true;
}

static void push_batch(ramie_participant *self, ramie_batch *batch)
{
    batch->next = ramie_load(&self->aging, relaxed);
    /* Release: pairs with take_batches(). */
    while (!ramie_cas(&self->aging, &batch->next, batch, release))
        continue;
}

static ramie_batch *take_batches(ramie_participant *from)
{
    return ramie_load(&from->aging, relaxed) ? ramie_exchange(&from->aging, NULL, acquire) : NULL;
}

/* Stamps what `from` has retired lately, unless it is in a section, and gives that to `self`. */
static void stamp(ramie_participant *self, ramie_participant *from)
{
    uintptr_t state = ramie_load(&from->state, relaxed);
    ramie_batch *batch = state && !(state & RAMIE_IN_SECTION) ? ramie_alloc(sizeof *batch) : NULL;
    /* Sequentially consistent: acquires the list, and precedes the reading of the epoch. */
    if (!batch || !ramie_cas(&from->state, &state, 0, seq_cst)) {
        ramie_free(batch, sizeof *batch);
        return;
    }
    batch->first = (ramie_garbage *)state;
    batch->epoch = ramie_load(&ramie_epochs.now, seq_cst);
    push_batch(self, batch);
}

/* Destroys those of `from`'s batches that are old enough, and gives the rest to `self`. */
static void destroy_ripe(ramie_participant *self, ramie_participant *from, uint64_t now)
{
    for (ramie_batch *batch = take_batches(from), *next; batch; batch = next) {
        next = batch->next;
        if (batch->epoch + GRACE > now) {
            push_batch(self, batch);
            continue;
        }
        for (ramie_garbage *garbage = batch->first, *after; garbage; garbage = after) {
            after = garbage->next;
            garbage->destroy(garbage);
        }
        ramie_free(batch, sizeof *batch);
    }
}

static void leave_reserve(void)
{
    ramie_this_thread()->participant = NULL;
    ramie_spin_unlock(&reserve_lock);
}

void ramie_epoch_collect(ramie_participant *self)
{
    if (self == &reserve) {
        leave_reserve();
        return;
    }
    /* Whoever finds that another has ended an epoch since its last turn leaves this one alone, so
     * the epoch's line is written no more often as threads are added. */
    uint64_t before = ramie_load(&self->collected_at, relaxed);
    unsigned rounds = self->retired_bytes >= URGENT_BYTES
                          ? GRACE
                          : before == ramie_load(&ramie_epochs.now, relaxed);
    self->retired_bytes = 0;
    stamp(self, self);
    while (rounds-- && end_epoch())
        continue;
    uint64_t now = ramie_load(&ramie_epochs.now, seq_cst);
    if (before == now)
        return;
    ramie_store(&self->collected_at, now, relaxed);
    destroy_ripe(self, self, now);
    if (before / NEGLECT == now / NEGLECT)
        return;
    for (ramie_participant *other = first_participant(); other; other = other->next) {
        if (ramie_load(&other->collected_at, relaxed) + NEGLECT < now) {
            stamp(self, other);
            destroy_ripe(self, other, now);
        }
    }
}

void ramie_epoch_flush(bool patient)
{
    ramie_participant *self = ramie_this_thread()->participant;
    if (self && self->depth)
        return;
    /* What is not ripe yet goes to the reserve, which every collector looks after. */
    for (ramie_participant *other = first_participant(); other; other = other->next)
        stamp(&reserve, other);
    uint64_t ripe_at = ramie_load(&ramie_epochs.now, seq_cst) + GRACE, now;
    for (unsigned turns = 0; (now = ramie_load(&ramie_epochs.now, seq_cst)) < ripe_at;) {
        if (end_epoch())
            continue;
        if (!patient)
            break;
        ramie_backoff(&turns);
    }
    for (ramie_participant *other = first_participant(); other; other = other->next)
        destroy_ripe(&reserve, other, now);
}

static void quit(void *participant)
{
    ramie_participant *self = participant;
    ramie_this_thread()->participant = NULL;
    /* Release: pairs with the next thread's claim in find_participant(). */
    ramie_store(&self->in_use, false, release);
}

/* The other threads' sections will never end in the child. */
static void forked(void)
{
    for (ramie_participant *other = first_participant(); other; other = other->next) {
        if (other != ramie_this_thread()->participant)
            ramie_store(&other->state, 0, relaxed);
    }
}

__attribute__((constructor)) static void prepare(void)
{
    if (pthread_key_create(&exit_key, quit) || pthread_atfork(NULL, NULL, forked))
        ramie_panic("cannot register for the end of threads");
}

static ramie_participant *find_participant(void)
{
    for (ramie_participant *other = first_participant(); other; other = other->next) {
        if (!ramie_load(&other->in_use, relaxed) && !ramie_exchange(&other->in_use, true, acquire))
            return other;
    }
    ramie_participant *self = ramie_alloc_lines(sizeof *self);
    if (!self)
        return NULL;
    *self = (ramie_participant){.in_use = true, .next = first_participant()};
    while (!ramie_cas(&ramie_epochs.participants, &self->next, self, seq_cst))
        continue;
    return self;
}

ramie_participant *ramie_epoch_join(void)
{
    ramie_participant *self = find_participant();
    if (self) {
        /* If this fails, the participant is never reused. */
        (void)pthread_setspecific(exit_key, self);
    } else {
        ramie_spin_lock(&reserve_lock);
        self = &reserve;
        self->retired_bytes = RAMIE_COLLECT_AT; /* so that leaving the section unlocks it */
    }
    return ramie_this_thread()->participant = self;
}
