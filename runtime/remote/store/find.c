/* Read, take and lease.
 *
 * A taker, whose sieve is exact and names one partition, claims in one round trip, and waits to be
 * handed a tuple. A chooser looks at pages of candidates and claims a match by its id; while it
 * waits, it is shown each new candidate. A taker becomes a chooser if it is given something that
 * does not match, or if its search is cut short. A reader does as a chooser, without the claim.
 *
 * Invariant: a tuple leaves the store only when it is in the caller's hands. A take is a short
 * lease and then an acknowledgement, so a take that fails in any way has taken nothing. */
#include "remote/store/scan.h"

#include "sys/memory.h"

#define HOLD (5 * RAMIE_SECOND)
#define TOUR_PERIOD (5 * RAMIE_SECOND)

typedef struct finding {
    ramie_tuple *tuple;
    ramie_lease lease;
    store_call *confirmation;
} finding;

typedef struct search {
    store_space *store;
    store_waiter waiter;
    ramie_intent intent;
    int64_t duration;
    ramie_time deadline;
    bool is_enlisted; /* perhaps */
    finding *found;
    size_t count, room;
} search;

static store_call *new_claim(const search *self, store_code code, unsigned flags)
{
    bool is_lease = self->intent == RAMIE_TO_LEASE;
    return ramie_redis_call(
        (store_operation){code, flags | (is_lease ? STORE_ATTEMPT_COUNTS : 0), self->waiter.number,
                          store_microseconds(is_lease ? self->duration : HOLD), self->room});
}

static void give_back(store_space *store, ramie_id lease)
{
    ramie_mutex_lock(&store->mutex);
    ramie_redis_post(store_partition_for_id(store, lease),
                     ramie_redis_call((store_operation){STORE_GIVE_BACK, .id = lease}));
    ramie_mutex_unlock(&store->mutex);
}

/* Keeps the matches that the call claims. Returns 0, 1 if the sieve fell short, or an error. */
static int claim(search *self, store_partition *partition, store_call *call)
{
    store_answer answer;
    int result = ramie_redis_perform(partition, call, self->deadline, &answer);
    if (result)
        return result;
    result = answer.status == STORE_MORE;
    for (store_entry entry; store_next_entry(&answer.entries, &entry);) {
        ramie_tuple *tuple;
        int matches = self->count < self->room
                          ? ramie_redis_decode_match(&entry, self->waiter.pattern, &tuple)
                          : -EPROTO;
        if (matches > 0) {
            self->found[self->count++] = (finding){tuple, {entry.id, entry.number}, NULL};
        } else {
            give_back(self->store, entry.id);
            result = matches < 0 ? matches : 1;
        }
    }
    ramie_redis_free_answer(&answer);
    return self->count > 0 ? 0 : result;
}

/* Takes over `ids`. */
static int claim_among(search *self, store_partition *partition, ramie_output *ids)
{
    store_call *call = ids->failed ? NULL : new_claim(self, STORE_CLAIM_AMONG, 0);
    if (call)
        store_add_string(&call->strings, ids->data, ids->size);
    ramie_output_free(ids);
    int result = claim(self, partition, call);
    return result < 0 ? result : 0;
}

static int choose_from_page(store_partition *partition, const store_answer *page, void *context)
{
    search *self = context;
    ramie_output ids = {};
    store_bytes entries = page->entries;
    int result = 0;
    for (store_entry entry; result >= 0 && store_next_entry(&entries, &entry);) {
        ramie_tuple *tuple;
        result = ramie_redis_decode_match(&entry, self->waiter.pattern, &tuple);
        if (result > 0 && self->intent == RAMIE_TO_READ) {
            self->found[self->count++] = (finding){.tuple = tuple};
            return 1;
        }
        if (result > 0) {
            ramie_tuple_free(tuple);
            store_add_number(&ids, entry.id, 8);
        }
    }
    if (result >= 0 && (ids.size > 0 || ids.failed))
        result = claim_among(self, partition, &ids);
    ramie_output_free(&ids);
    return result < 0 ? result : self->count > 0;
}

static int look_through(search *self)
{
    bool needs_one = self->intent == RAMIE_TO_READ && self->waiter.sieve.is_exact;
    store_scan scan = {STORE_PEEK, needs_one ? 1 : self->room + 7, choose_from_page, self};
    int result = ramie_redis_scan(&self->waiter, scan, self->deadline);
    return result < 0 ? result : 0;
}

/* Returns the error that ends the wait, or 0 with the reason for waking in the waiter. */
static int sleep_until_woken(search *self)
{
    store_waiter *waiter = &self->waiter;
    ramie_mutex_lock(&self->store->mutex);
    int error = store_is_closed(self->store) ? -EPIPE : ramie_redis_start_listening(self->store);
    if (!error && !waiter->is_outdated && !waiter->seen) {
        ramie_event_reset(&waiter->woken);
        waiter->is_asleep = true;
        ramie_mutex_unlock(&self->store->mutex);
        error = ramie_event_wait(&waiter->woken, self->deadline);
        error = store_is_closed(self->store) ? -EPIPE : error;
        ramie_mutex_lock(&self->store->mutex);
        waiter->is_asleep = false;
    } else if (!error && !waiter->seen) {
        /* A stream of news must not keep it beyond its time. */
        error = ramie_cancelled() ? -ECANCELED : ramie_now() >= self->deadline ? -ETIMEDOUT : 0;
    }
    ramie_mutex_unlock(&self->store->mutex);
    return error;
}

/* Seats the waiter if need be, and says whether it has to search and whether it would be heard. */
static int take_stock(search *self, bool *is_outdated, bool *is_subscribed)
{
    store_waiter *waiter = &self->waiter;
    ramie_mutex_lock(&self->store->mutex);
    *is_outdated = waiter->is_outdated || !waiter->number;
    *is_subscribed = waiter->partitions->subscription == STORE_SUBSCRIBED;
    waiter->is_outdated = false;
    int error = waiter->number ? 0 : ramie_redis_seat(self->store, waiter);
    ramie_mutex_unlock(&self->store->mutex);
    return error;
}

static void leave(search *self)
{
    store_waiter *waiter = &self->waiter;
    if (!waiter->number)
        return;
    /* A taker may have a tuple held for it, which must be back before its caller hears. */
    bool must_wait = self->is_enlisted && waiter->role == STORE_TAKER;
    store_operation withdrawal = {STORE_WITHDRAW, .id = waiter->number};
    ramie_mutex_lock(&self->store->mutex);
    must_wait &= !waiter->partitions->failing_since;
    ramie_redis_unseat(self->store, waiter, self->is_enlisted && !must_wait);
    ramie_mutex_unlock(&self->store->mutex);
    if (must_wait)
        ramie_redis_perform(waiter->partitions, ramie_redis_call(withdrawal), ramie_now(), NULL);
    self->is_enlisted = false;
}

/* Returns 0, 1 to go on as a chooser, or an error. */
static int act_as_taker(search *self, bool may_wait)
{
    store_waiter *waiter = &self->waiter;
    for (;;) {
        bool is_outdated, is_subscribed = false;
        int result = may_wait ? take_stock(self, &is_outdated, &is_subscribed) : 0;
        if (result)
            return result;
        store_call *call = new_claim(self, STORE_CLAIM,
                                     (is_subscribed ? STORE_SHOULD_WAIT : 0) |
                                         (self->is_enlisted ? STORE_IS_ENLISTED : 0));
        if (call)
            ramie_output_add(&call->strings, waiter->sieve.strings.data,
                             waiter->sieve.strings.size);
        self->is_enlisted |= is_subscribed;
        result = claim(self, waiter->partitions, call);
        self->is_enlisted &= self->count == 0;
        if (result || self->count > 0 || !may_wait)
            return result;
        result = sleep_until_woken(self);
        if (result)
            return result;
    }
}

/* Acts on what the listener left while the waiter was not looking. */
static int collect(search *self)
{
    store_waiter *waiter = &self->waiter;
    ramie_mutex_lock(&self->store->mutex);
    ramie_id offer = waiter->offer;
    waiter->offer = 0;
    if (waiter->seen && self->count == 0) {
        self->found[self->count++] = (finding){.tuple = waiter->seen};
        waiter->seen = NULL;
    }
    ramie_mutex_unlock(&self->store->mutex);
    if (!offer)
        return 0;
    ramie_output ids = {};
    store_add_number(&ids, offer, 8);
    return claim_among(self, store_partition_for_id(self->store, offer), &ids);
}

static int act_as_chooser(search *self, bool may_wait)
{
    int error = look_through(self);
    while (may_wait && !error && self->count == 0) {
        bool is_outdated, is_subscribed;
        error = take_stock(self, &is_outdated, &is_subscribed);
        if (!error && is_outdated) {
            self->is_enlisted = true;
            error = ramie_redis_enlist(&self->waiter, self->deadline);
            error = error ? error : look_through(self);
        }
        if (error || self->count > 0)
            break;
        error = sleep_until_woken(self);
        int failure = collect(self);
        error = failure ? failure : error;
    }
    return error;
}

/* A client that never waits has no listener to find the parcels of the dead. */
static void tour_if_due(store_space *store)
{
    ramie_mutex_lock(&store->mutex);
    if (store->partition_count > 1 && !store->is_listening_everywhere &&
        ramie_now() - store->last_tour > TOUR_PERIOD)
        ramie_redis_tour(store);
    ramie_mutex_unlock(&store->mutex);
}

/* Returns 0 once something is found. */
static int acquire(search *self)
{
    store_waiter *waiter = &self->waiter;
    if (store_is_closed(self->store))
        return -EPIPE;
    bool may_wait = self->deadline != RAMIE_NOWAIT;
    int result = 1;
    if (self->intent != RAMIE_TO_READ && waiter->sieve.is_exact && waiter->partition_count == 1) {
        waiter->role = STORE_TAKER;
        result = act_as_taker(self, may_wait);
        leave(self);
    }
    if (result == 1) {
        waiter->role = self->intent == RAMIE_TO_READ ? STORE_READER : STORE_CHOOSER;
        result = act_as_chooser(self, may_wait);
        leave(self);
        ramie_tuple_free(waiter->seen);
        waiter->seen = NULL;
    }
    if (self->count > 0)
        return 0;
    if ((result == 0 || result == -ENOTCONN) && store_is_closed(self->store))
        return -EPIPE;
    if (result == 0)
        tour_if_due(self->store);
    return result ? result : -ETIMEDOUT;
}

/* Acknowledges a take's leases, and keeps only the tuples that are then the caller's. An outcome
 * that is unknown counts as such: the tuple may then be taken twice, but cannot be lost. */
static int confirm(search *self)
{
    for (size_t i = 0; i < self->count; i++) {
        ramie_id lease = self->found[i].lease.id;
        self->found[i].confirmation =
            ramie_redis_submit(store_partition_for_id(self->store, lease),
                               ramie_redis_call((store_operation){STORE_ACKNOWLEDGE, .id = lease}));
    }
    store_limit limit = ramie_redis_limit(self->store, self->deadline);
    size_t kept = 0;
    int failure = 0;
    for (size_t i = 0; i < self->count; i++) {
        store_answer answer;
        int error = ramie_redis_await(self->found[i].confirmation, &limit, &answer);
        if (error == -RAMIE_EUNKNOWN || (!error && answer.status == STORE_DONE)) {
            self->found[kept++] = self->found[i];
            continue;
        }
        ramie_tuple_free(self->found[i].tuple);
        if (error)
            give_back(self->store, self->found[i].lease.id);
        failure = error ? error : failure;
    }
    self->count = kept;
    return kept > 0 ? 0 : failure;
}

static int run(search *self)
{
    int error = 0;
    for (self->count = 0; !error && self->count == 0;) {
        error = acquire(self);
        if (!error && self->intent == RAMIE_TO_TAKE)
            error = confirm(self);
        /* Every hold had expired. */
        if (!error && self->count == 0 && self->deadline != RAMIE_NOWAIT &&
            ramie_now() >= self->deadline)
            error = -ETIMEDOUT;
    }
    return error;
}

int ramie_redis_find_many(ramie_space *space, const ramie_request *request, size_t room,
                          ramie_time deadline)
{
    size_t capacity = room < STORE_MAX_BATCH ? room : STORE_MAX_BATCH, found = 0;
    search self = {.store = store_of(space),
                   .intent = request->intent,
                   .duration = request->duration,
                   .deadline = deadline};
    int error = ramie_redis_prepare_waiter(self.store, &self.waiter, request->pattern);
    self.found = ramie_alloc(capacity * sizeof *self.found);
    /* A later claim must not use up the time of the leases that are won already. */
    ramie_time cutoff =
        request->intent == RAMIE_TO_LEASE ? ramie_after(request->duration / 2) : RAMIE_FOREVER;
    for (error = self.found ? error : -ENOMEM;
         !error && found < room && (found == 0 || ramie_now() < cutoff);) {
        self.room = room - found < capacity ? room - found : capacity;
        error = run(&self);
        for (size_t i = 0; i < self.count; i++, found++) {
            request->tuple[found] = self.found[i].tuple;
            if (request->intent == RAMIE_TO_LEASE)
                request->lease[found] = self.found[i].lease;
        }
        self.deadline = RAMIE_NOWAIT;
    }
    ramie_free(self.found, capacity * sizeof *self.found);
    ramie_output_free(&self.waiter.sieve.strings);
    return found > 0 ? (int)found : error;
}
