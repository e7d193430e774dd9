/* A watcher's queue, for every kind of space. Posting is lock-free and never waits.
 *
 * Invariant: each notice that is posted is queued or counted. A count is handed to the next notice
 * that fits, or to a reader that finds the queue empty, so it is reported where the gap was.
 *
 * `missed` and `end` are sequentially consistent: a reader files itself and then looks at them, and
 * whoever changes them then looks for readers. */
#include "space/filing.h"
#include "space/tuple.h"

enum {
    DEFAULT_CAPACITY = 1024
};

typedef struct queued_notice {
    ramie_garbage garbage;
    ramie_change change;
    ramie_tuple *tuple;
    _Atomic uint64_t missed_before;
} queued_notice;

struct ramie_watcher {
    ramie_log notices, readers;
    _Atomic size_t length; /* counts notices that are about to be queued */
    size_t capacity;
    _Atomic uint64_t missed;
    _Atomic int end; /* the error that follows the last notice, or 0 */
    _Atomic size_t references;
    _Atomic(ramie_space *) space; /* NULL once it is closed */
    void *watch;
};

static void destroy_notice(ramie_garbage *garbage)
{
    ramie_pool_free(garbage, sizeof(queued_notice));
}

ramie_watcher *ramie_watcher_retain(ramie_watcher *watcher)
{
    ramie_fetch_add(&watcher->references, 1, relaxed);
    return watcher;
}

void ramie_watcher_release(ramie_watcher *watcher)
{
    /* Acquire and release: every holder's use comes before the last one's freeing. */
    if (ramie_fetch_sub(&watcher->references, 1, acq_rel) != 1)
        return;
    queued_notice *notice;
    for (ramie_place at = ramie_log_start(&watcher->notices);
         (notice = (void *)ramie_log_peek(&at)); at++) {
        ramie_tuple_free(notice->tuple);
        destroy_notice(&notice->garbage);
    }
    ramie_log_clear(&watcher->notices);
    ramie_log_clear(&watcher->readers);
    ramie_free(watcher, sizeof *watcher);
}

static void wake_readers(ramie_watcher *watcher)
{
    ramie_participant *self = ramie_epoch_enter();
    ramie_line_complete_all(&watcher->readers, 0);
    ramie_epoch_leave(self);
}

void ramie_watcher_miss(ramie_watcher *watcher, uint64_t count)
{
    ramie_fetch_add(&watcher->missed, count, seq_cst);
    wake_readers(watcher);
}

void ramie_watcher_end(ramie_watcher *watcher, int error)
{
    int none = 0;
    ramie_cas(&watcher->end, &none, error, seq_cst);
    wake_readers(watcher);
}

static uint64_t take_count(_Atomic uint64_t *count)
{
    return ramie_load(count, seq_cst) ? ramie_exchange(count, 0, seq_cst) : 0;
}

/* Returns how many notices that leaves to be counted. */
static uint64_t enqueue(ramie_watcher *watcher, ramie_change change, ramie_tuple *tuple)
{
    bool fits = ramie_fetch_add(&watcher->length, 1, relaxed) < watcher->capacity;
    queued_notice *notice = fits ? ramie_pool_alloc(sizeof *notice) : NULL;
    uint64_t missed = 0;
    if (notice) {
        missed = take_count(&watcher->missed);
        *notice = (queued_notice){
            .change = change, .tuple = ramie_tuple_retain(tuple), .missed_before = missed};
        ramie_place place;
        if (!ramie_log_append(&watcher->notices, (uintptr_t)notice, &place))
            return 0;
        ramie_tuple_free(tuple);
        destroy_notice(&notice->garbage);
    }
    ramie_fetch_sub(&watcher->length, 1, relaxed);
    return missed + 1;
}

void ramie_watcher_post(ramie_watcher *watcher, ramie_change change, ramie_tuple *tuple)
{
    if (ramie_load(&watcher->end, seq_cst))
        return;
    ramie_participant *self = ramie_epoch_enter();
    uint64_t missed = enqueue(watcher, change, tuple);
    if (missed)
        ramie_watcher_miss(watcher, missed);
    else
        wake_readers(watcher);
    ramie_epoch_leave(self);
}

static bool dequeue(ramie_watcher *watcher, ramie_notice *result)
{
    for (ramie_place at = ramie_log_start(&watcher->notices);;) {
        uintptr_t word = ramie_log_peek(&at);
        queued_notice *notice = (queued_notice *)word;
        uint64_t missed = take_count(notice ? &notice->missed_before : &watcher->missed);
        if (missed)
            *result = (ramie_notice){.change = RAMIE_MISSED, .missed = missed};
        if (missed || !notice)
            return missed;
        if (!ramie_cas(ramie_slot_at(at), &word, RAMIE_DEAD, seq_cst))
            continue;
        *result = (ramie_notice){.change = notice->change, .tuple = notice->tuple};
        ramie_fetch_sub(&watcher->length, 1, relaxed);
        ramie_log_vacate(at);
        ramie_retire(&notice->garbage, sizeof *notice, destroy_notice);
        return true;
    }
}

static int attempt(ramie_case *c)
{
    ramie_watcher *watcher = c->object;
    if (!watcher || !c->data)
        return -EINVAL;
    int end = ramie_load(&watcher->end, seq_cst);
    ramie_participant *self = ramie_epoch_enter();
    bool found = dequeue(watcher, c->data);
    ramie_epoch_leave(self);
    return found ? 0 : end ? end : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    ramie_watcher *watcher = c->object;
    ramie_participant *self = ramie_epoch_enter();
    bool filed = ramie_line_join(&watcher->readers, c, NULL, 0);
    if (!ramie_log_is_empty(&watcher->notices) || ramie_load(&watcher->missed, seq_cst) ||
        ramie_load(&watcher->end, seq_cst))
        wake_readers(watcher);
    ramie_epoch_leave(self);
    return filed ? 0 : -ENOMEM;
}

/* A wake says only that there may be a notice. */
static int collect(ramie_case *c)
{
    ramie_line_collect(c);
    return attempt(c);
}

ramie_case ramie_case_notice(ramie_watcher *watcher, ramie_notice *notice)
{
    static const ramie_case_kind kind = {.name = "tuple watch",
                                         .attempt = attempt,
                                         .arm = arm,
                                         .disarm = ramie_line_disarm,
                                         .collect = collect};
    return (ramie_case){.kind = &kind, .object = watcher, .data = notice};
}

int ramie_watcher_next(ramie_watcher *watcher, ramie_notice *notice, ramie_time deadline)
{
    ramie_case c = ramie_case_notice(watcher, notice);
    return ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE);
}

static ramie_watcher *new_watcher(size_t capacity)
{
    ramie_watcher *watcher = ramie_alloc(sizeof *watcher);
    if (!watcher)
        return NULL;
    *watcher = (ramie_watcher){.capacity = capacity ? capacity : DEFAULT_CAPACITY, .references = 1};
    if (ramie_log_init(&watcher->notices)) {
        if (ramie_log_init(&watcher->readers))
            return watcher;
        ramie_log_clear(&watcher->notices);
    }
    ramie_free(watcher, sizeof *watcher);
    return NULL;
}

int ramie_space_watch(ramie_space *space, ramie_fields pattern, unsigned changes, size_t capacity,
                      ramie_watcher **result)
{
    ramie_tuple **ignored;
    if (!space || !result || !(changes & RAMIE_ALL_CHANGES) ||
        changes > (RAMIE_ALL_CHANGES | RAMIE_MISSED) || capacity > RAMIE_MAX_NOTICES)
        return -EINVAL;
    int error = ramie_pattern_prepare(&pattern, &ignored);
    ramie_watcher *watcher = error ? NULL : new_watcher(capacity);
    if (!watcher)
        return error ? error : -ENOMEM;
    changes &= RAMIE_ALL_CHANGES;
    if ((error = space->operations->watch(space, pattern, changes, watcher, &watcher->watch))) {
        ramie_watcher_release(watcher);
        return error;
    }
    ramie_store(&watcher->space, ramie_space_retain(space), release);
    *result = watcher;
    return 0;
}

void ramie_watcher_close(ramie_watcher *watcher)
{
    /* Acquire: pairs with ramie_space_watch(), which has written `watch`. */
    ramie_space *space = watcher ? ramie_exchange(&watcher->space, NULL, acquire) : NULL;
    if (!space)
        return;
    /* Its reader may free it as soon as it has ended. */
    ramie_watcher_retain(watcher);
    space->operations->unwatch(space, watcher->watch);
    ramie_watcher_end(watcher, -EPIPE);
    ramie_watcher_release(watcher);
    ramie_space_unreference(space);
}

void ramie_watcher_free(ramie_watcher *watcher)
{
    ramie_watcher_close(watcher);
    if (watcher)
        ramie_watcher_release(watcher);
}
