/* This client's waiters, and what the store's messages mean for them. */
#pragma once

#include "remote/store/call.h"
#include "remote/store/sieve.h"

/* While it is seated, the space's mutex guards the second group of fields. */
struct store_waiter {
    ramie_fields pattern;
    store_sieve sieve;
    store_partition *partitions; /* the one that has its head, or all */
    unsigned partition_count;
    uint64_t number; /* 0 unless it is seated; later ones have greater numbers */

    store_role role;
    ramie_event woken;
    bool is_outdated; /* it may have missed something, and must search again */
    bool is_asleep;
    ramie_id offer;         /* for a chooser: a match that it alone in this client is to claim */
    ramie_tuple *seen;      /* for a reader: a match */
    ramie_watcher *watcher; /* for a watcher, once it has begun */
    unsigned changes;
};

/* Fills in the first group of fields. Free the sieve's strings in any case. */
int ramie_redis_prepare_waiter(store_space *store, store_waiter *waiter, ramie_fields pattern);

/* Enlists a seated waiter at those of its partitions that are subscribed to. It is outdated when
 * each of the others follows. */
int ramie_redis_enlist(store_waiter *waiter, ramie_time deadline);

/* ---- Under the mutex ---- */

/* Returns 0 or -ENOMEM. */
int ramie_redis_seat(store_space *store, store_waiter *waiter);

/* No message reaches it afterwards. With `withdraws`, the store is told in the background. */
void ramie_redis_unseat(store_space *store, store_waiter *waiter, bool withdraws);

/* Messages from the partition, or from any if that is NULL, may have been missed. */
void ramie_redis_outdate_waiters(store_space *store, store_partition *partition);

/* Acts on a message to this client. */
void ramie_redis_read_letter(store_partition *partition, store_bytes letter);

void ramie_redis_free_seats(store_space *store);
