/* A space kept in Redis or Valkey. docs/store-layout.md describes what is stored.
 *
 * A space is cut into partitions by the hash of the first field, and each lives in one slot of a
 * cluster. Callers queue calls at a partition (call.c). Each server has a pump, a fiber that sends
 * its partitions' queues as one batch each (pump.c, batch.c), and a listener, which receives their
 * messages (listener.c) for the waiters of this client (waiters.c). Both exist only while needed.
 *
 * One mutex guards everything here that changes, except where a field says otherwise. It is never
 * held across the network. */
#pragma once

#include "remote/scheme.h"
#include "remote/store/admission.h"
#include "space/operations.h"

#include <ramie/lock.h>
#include <ramie/sync.h>

enum {
    STORE_SLOTS = 16384,
    STORE_CLUSTER_PARTITIONS = 64, /* one server has one */
    STORE_MAX_NAME = 100,
    STORE_MAX_KEY = STORE_MAX_NAME + 64,
    STORE_MAX_BATCH = 512
};

typedef struct store_space store_space;
typedef struct store_call store_call;
typedef struct store_waiter store_waiter;

typedef struct store_calls {
    store_call *first, *last;
} store_calls;

/* A server. It lasts as long as the space. */
typedef struct store_node {
    store_space *store;
    ramie_url url;
    struct store_node *next;

    /* Each fiber clears its own field before it ends. */
    ramie_fiber *pump, *listener;
    ramie_event news; /* for the listener: a partition or an alarm has changed */

    /* The pump's own, and kept for the next. */
    store_connection connection;
    store_admission admission;
    ramie_time last_used;
} store_node;

typedef enum store_subscription {
    STORE_UNSUBSCRIBED,
    STORE_SUBSCRIBING,
    STORE_SUBSCRIBED
} store_subscription;

typedef struct store_partition {
    store_space *store;
    unsigned index, slot;
    char records[STORE_MAX_KEY], order[STORE_MAX_KEY], channels[STORE_MAX_KEY];

    store_node *owner;
    store_node *importer;     /* where the next batch goes instead, after an ASK */
    ramie_time failing_since; /* 0 if the last attempt was answered */

    /* A batch that may have run is in doubt, and is sent again unchanged until it is answered. */
    store_calls queue, batch;
    uint64_t batch_number;
    bool is_in_round, is_in_doubt, is_full, has_receipt;

    store_subscription subscription; /* at `owner` */
    size_t waiters;                  /* of those that wait here alone */
    ramie_time alarm, last_sweep;
} store_partition;

struct store_space {
    ramie_space space;
    ramie_mutex mutex;

    /* These never change. */
    char client[17]; /* this handle's name in the store */
    unsigned database, partition_count;
    uint64_t name_hash;
    int64_t patience, silence;
    store_partition *partitions;

    store_node *nodes, *last_consulted;
    size_t unfinished_calls;
    ramie_event is_quiet; /* set while there are none */
    ramie_wait_group fibers;
    ramie_time last_tour;
    _Atomic bool is_closed; /* written under the mutex, and publishes nothing */
    bool is_stopping, is_listening_everywhere;
    ramie_problem problem; /* the latest */

    /* See waiters.c. */
    struct store_seat *seats;
    size_t seat_count, free_seat, waiters, roaming_waiters;
    uint64_t arrivals;
};

ramie_connector ramie_redis_connect;

static inline store_space *store_of(ramie_space *space)
{
    return ramie_container_of(space, store_space, space);
}

static inline bool store_is_closed(store_space *store)
{
    return ramie_load(&store->is_closed, relaxed);
}

static inline store_partition *store_partition_for_head(store_space *store, uint64_t head)
{
    return &store->partitions[(head ^ store->name_hash) % store->partition_count];
}

static inline store_partition *store_partition_for_id(store_space *store, ramie_id id)
{
    return &store->partitions[id % store->partition_count];
}

/* Rounds up, and stops at a time that the script takes for never. */
static inline uint64_t store_microseconds(int64_t duration)
{
    uint64_t microseconds = duration > 0 ? ((uint64_t)duration + 999) / 1000 : 0;
    return microseconds < UINT64_C(1) << 53 ? microseconds : UINT64_C(1) << 53;
}

/* ---- Under the mutex ---- */

/* Starts one of a node's two fibers, unless it is running or the space is stopping. */
int ramie_redis_start_fiber(store_node *node, ramie_fiber **fiber, void *(*run)(void *node));

/* Sees to it that the partition's queue is sent. */
void ramie_redis_start_pump(store_partition *partition);

/* Sees to it that every partition is subscribed to, for as long as there are waiters. */
int ramie_redis_start_listening(store_space *store);

/* Something is due in `microseconds`: the listener then has the partition swept. */
void ramie_redis_set_alarm(store_partition *partition, uint64_t microseconds);

/* ---- The operations of the table ---- */

int ramie_redis_write(ramie_space *space, ramie_fields tuple, const ramie_write_options *options,
                      ramie_time deadline);
int ramie_redis_write_many(ramie_space *space, const ramie_fields *tuples, size_t count,
                           ramie_time deadline);
int ramie_redis_settle(ramie_space *space, ramie_id lease, ramie_settlement how,
                       const ramie_fields *result);
int ramie_redis_renew(ramie_space *space, ramie_id id, int64_t duration);
int ramie_redis_cancel(ramie_space *space, ramie_id id);
void ramie_redis_confirm_many(ramie_space *space, const ramie_lease *leases, size_t count,
                              int64_t duration, int *results);
int ramie_redis_find_many(ramie_space *space, const ramie_request *request, size_t room,
                          ramie_time deadline);
int64_t ramie_redis_gather(ramie_space *space, ramie_fields pattern, bool leased_too,
                           ramie_tuple ***tuples);
int ramie_redis_stats(ramie_space *space, ramie_stats_visitor *visit, void *context);
int ramie_redis_watch(ramie_space *space, ramie_fields pattern, unsigned changes,
                      ramie_watcher *watcher, void **handle);
void ramie_redis_unwatch(ramie_space *space, void *handle);
