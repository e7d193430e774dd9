/* A waiter's number is its order of arrival and its seat, so a message finds it at once, and one
 * for a waiter that has left finds nobody.
 *
 * Invariant: of the choosers here that match a new tuple, either one is offered it, and tries to
 * claim it whatever happens, or all are outdated. */
#include "remote/store/waiters.h"

#include "remote/packed.h"
#include "sys/memory.h"

enum {
    SEAT_BITS = 24,
    WAKE = 1,       /* a kind of note; the other is a copy of a tuple */
    IS_RESERVED = 8 /* a copy's flag: a taker gets the tuple once the choosers have passed */
};

struct store_seat {
    store_waiter *waiter;
    size_t next_free;
};

int ramie_redis_prepare_waiter(store_space *store, store_waiter *waiter, ramie_fields pattern)
{
    /* The empty map is the empty list, as a tuple though not as a value. */
    bool is_empty = pattern.kind == RAMIE_KIND_MAP && pattern.size == 0;
    *waiter = (store_waiter){.pattern = is_empty ? ramie_list(NULL, 0) : pattern};
    int error = ramie_redis_make_sieve(&waiter->sieve, pattern);
    bool has_head = waiter->sieve.has_head;
    waiter->partitions =
        has_head ? store_partition_for_head(store, waiter->sieve.head) : store->partitions;
    waiter->partition_count = has_head ? 1 : store->partition_count;
    return error;
}

static size_t *tally(store_space *store, const store_waiter *waiter)
{
    return waiter->partition_count == 1 ? &waiter->partitions->waiters : &store->roaming_waiters;
}

static size_t seat_of(uint64_t number)
{
    return number & ((1U << SEAT_BITS) - 1);
}

int ramie_redis_seat(store_space *store, store_waiter *waiter)
{
    if (store->free_seat == store->seat_count) {
        size_t count = store->seat_count ? 2 * store->seat_count : 64;
        struct store_seat *seats =
            count > 1U << SEAT_BITS ? NULL : ramie_realloc(store->seats, count * sizeof *seats);
        if (!seats)
            return -ENOMEM;
        for (size_t i = store->seat_count; i < count; i++)
            seats[i] = (struct store_seat){NULL, i + 1};
        store->seats = seats;
        store->seat_count = count;
    }
    struct store_seat *seat = &store->seats[store->free_seat];
    waiter->number = ++store->arrivals << SEAT_BITS | store->free_seat;
    seat->waiter = waiter;
    store->free_seat = seat->next_free;
    store->waiters++;
    ++*tally(store, waiter);
    return 0;
}

static void post_withdrawal(store_partition *partition, uint64_t number)
{
    ramie_redis_post(partition, ramie_redis_call((store_operation){STORE_WITHDRAW, .id = number}));
}

void ramie_redis_unseat(store_space *store, store_waiter *waiter, bool withdraws)
{
    for (unsigned i = 0; withdraws && i < waiter->partition_count; i++)
        post_withdrawal(&waiter->partitions[i], waiter->number);
    store->seats[seat_of(waiter->number)] = (struct store_seat){NULL, store->free_seat};
    store->free_seat = seat_of(waiter->number);
    store->waiters--;
    --*tally(store, waiter);
    waiter->number = 0;
}

void ramie_redis_free_seats(store_space *store)
{
    ramie_free(store->seats, store->seat_count * sizeof *store->seats);
}

static store_waiter *find_waiter(const store_space *store, uint64_t number)
{
    size_t seat = seat_of(number);
    store_waiter *waiter = seat < store->seat_count ? store->seats[seat].waiter : NULL;
    return waiter && waiter->number == number ? waiter : NULL;
}

static store_call *enlistment(const store_waiter *waiter)
{
    store_call *call = ramie_redis_call(
        (store_operation){STORE_ENLIST, waiter->changes, waiter->number, 0, waiter->role});
    if (call)
        ramie_output_add(&call->strings, waiter->sieve.strings.data, waiter->sieve.strings.size);
    return call;
}

int ramie_redis_enlist(store_waiter *waiter, ramie_time deadline)
{
    store_space *store = waiter->partitions->store;
    store_partition *subscribed[STORE_CLUSTER_PARTITIONS];
    store_call *calls[STORE_CLUSTER_PARTITIONS];
    size_t count = 0;
    ramie_mutex_lock(&store->mutex);
    for (unsigned i = 0; i < waiter->partition_count; i++) {
        if (waiter->partitions[i].subscription == STORE_SUBSCRIBED)
            subscribed[count++] = &waiter->partitions[i];
    }
    ramie_mutex_unlock(&store->mutex);
    for (size_t i = 0; i < count; i++)
        calls[i] = ramie_redis_submit(subscribed[i], enlistment(waiter));
    store_limit limit = ramie_redis_limit(store, deadline);
    int first_error = 0;
    for (size_t i = 0; i < count; i++) {
        int error = ramie_redis_await(calls[i], &limit, NULL);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

static void outdate(store_waiter *waiter)
{
    waiter->is_outdated = true;
    ramie_event_set(&waiter->woken);
}

void ramie_redis_outdate_waiters(store_space *store, store_partition *partition)
{
    for (size_t i = 0; i < store->seat_count; i++) {
        store_waiter *waiter = store->seats[i].waiter;
        if (!waiter ||
            (partition && waiter->partition_count == 1 && waiter->partitions != partition))
            continue;
        if (!waiter->watcher) {
            outdate(waiter);
        } else if (store_is_closed(store)) {
            ramie_watcher_end(waiter->watcher, -EPIPE);
        } else if (partition) {
            ramie_redis_post(partition, enlistment(waiter));
            ramie_watcher_miss(waiter->watcher, 1);
        }
    }
}

/* Returns whether a chooser matched. `tuple` is NULL if it could not be decoded. */
static bool show_copy(store_space *store, store_bytes numbers, ramie_id id, unsigned flags,
                      ramie_tuple *tuple)
{
    store_waiter *chosen = NULL;
    bool has_matched = false;
    while (numbers.size > 0) {
        store_waiter *waiter = find_waiter(store, store_next_number(&numbers, 8));
        if (!waiter || (waiter->role == STORE_CHOOSER && chosen && chosen->number < waiter->number))
            continue;
        if (tuple && !ramie_value_matches(ramie_tuple_fields(tuple), waiter->pattern))
            continue;
        has_matched |= waiter->role == STORE_CHOOSER;
        if (waiter->watcher && tuple) {
            ramie_watcher_post(waiter->watcher, (ramie_change)flags, tuple);
        } else if (waiter->watcher) {
            ramie_watcher_miss(waiter->watcher, 1);
        } else if (tuple && waiter->role == STORE_READER) {
            waiter->seen = waiter->seen ? waiter->seen : ramie_tuple_retain(tuple);
            ramie_event_set(&waiter->woken);
        } else if (tuple && waiter->is_asleep && !waiter->offer) {
            chosen = waiter;
        } else {
            outdate(waiter);
        }
    }
    if (chosen) {
        chosen->offer = id;
        ramie_event_set(&chosen->woken);
    }
    return has_matched;
}

/* A letter is a series of notes: kind 1, flags 1, a tuple's id 8, waiters' numbers, and a body. */
void ramie_redis_read_letter(store_partition *partition, store_bytes letter)
{
    while (letter.size > 0) {
        uint64_t kind = store_next_number(&letter, 1);
        unsigned flags = (unsigned)store_next_number(&letter, 1);
        ramie_id id = store_next_number(&letter, 8);
        store_bytes numbers = store_next_string(&letter), body = store_next_string(&letter);
        if (kind == WAKE) {
            uint64_t number = store_next_number(&numbers, 8);
            store_waiter *waiter = find_waiter(partition->store, number);
            if (waiter)
                outdate(waiter);
            else
                post_withdrawal(partition, number);
            continue;
        }
        ramie_tuple *tuple;
        if (ramie_unpack_tuple(body.data, body.size, &tuple))
            tuple = NULL;
        if (!show_copy(partition->store, numbers, id, flags, tuple) && flags == IS_RESERVED)
            ramie_redis_post(partition, ramie_redis_call((store_operation){STORE_PASS, .id = id}));
        ramie_tuple_free(tuple);
    }
}
