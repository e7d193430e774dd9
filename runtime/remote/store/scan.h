/* Going through partitions page by page, all of them at once. */
#pragma once

#include "remote/store/waiters.h"

typedef struct store_scan {
    store_code code;
    size_t first_page; /* pages then double, up to a limit */
    /* May wait. A result other than 0 ends the scan, which returns it. */
    int (*visit)(store_partition *partition, const store_answer *page, void *context);
    void *context;
} store_scan;

/* Uses the waiter's sieve and partitions. The deadline bounds only waits for the store. */
int ramie_redis_scan(const store_waiter *waiter, store_scan scan, ramie_time deadline);

/* Decodes an entry. Returns 1 with a tuple to be freed if that matches, else 0 or an error. */
int ramie_redis_decode_match(const store_entry *entry, ramie_fields pattern, ramie_tuple **tuple);
