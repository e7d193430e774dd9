/* One operation on one partition, from its caller to its answer.
 *
 *   QUEUED -> SENT    the pump puts it in a batch
 *   SENT -> QUEUED    the pump learns that it has not run
 *   either -> ENDED   the pump has its answer, or gives up
 *
 * A caller that stops waiting takes a queued call back. One that was sent becomes an orphan: the
 * pump sees it through, gives back what it claimed, and frees it. */
#pragma once

#include "remote/store/store.h"

typedef struct store_answer {
    store_status status;
    uint64_t id, number;
    store_bytes cursor, entries; /* in `memory` */
    char *memory;
    size_t memory_size;
} store_answer;

typedef struct store_operation {
    store_code code;
    unsigned flags;
    uint64_t id, duration;
    size_t count;
} store_operation;

struct store_call {
    store_operation operation;
    ramie_output strings; /* up to three; the rest are empty */

    store_partition *partition;
    store_call *next, *previous;
    enum {
        STORE_QUEUED,
        STORE_SENT,
        STORE_ENDED
    } state;
    bool is_orphan;
    ramie_event ended;
    int error;
    store_answer answer;
};

/* How long a caller waits for a group of calls. */
typedef struct store_limit {
    ramie_time until;
    int error; /* why it has stopped waiting, if it then does */
    bool is_shielded;
} store_limit;

/* Any deadline leaves time for a round trip. RAMIE_NOWAIT, which is also for calls that have no
 * deadline, leaves the space's patience. */
store_limit ramie_redis_limit(const store_space *store, ramie_time deadline);

/* Returns NULL for lack of memory. The calls below accept that, or failed strings, and end with
 * -ENOMEM. */
store_call *ramie_redis_call(store_operation operation);
void ramie_redis_free_call(store_call *call);

/* Queues the call and returns it, to be awaited or forsaken. */
store_call *ramie_redis_submit(store_partition *partition, store_call *call);

/* Disposes of the call, and returns 0 with an answer to be freed (`answer` may be NULL). Any error
 * but -RAMIE_EUNKNOWN means that it did nothing that lasts. */
int ramie_redis_await(store_call *call, store_limit *limit, store_answer *answer);
void ramie_redis_forsake(store_call *call);
void ramie_redis_free_answer(store_answer *answer);

/* Both steps for one call. */
int ramie_redis_perform(store_partition *partition, store_call *call, ramie_time deadline,
                        store_answer *answer);

/* ---- Under the mutex ---- */

/* Queues a call that nobody awaits. */
void ramie_redis_post(store_partition *partition, store_call *call);

/* Gives back the leases among a claim's entries, with no attempt counted. */
void ramie_redis_give_back(store_partition *partition, store_bytes entries);

/* Sweeps every partition, which finds any parcel whose sender has died. */
void ramie_redis_tour(store_space *store);

/* For the pump. Ending a call that is in no list passes it to its caller, or frees it. */
void ramie_redis_append(store_calls *calls, store_call *call);
void ramie_redis_unlink(store_calls *calls, store_call *call);
void ramie_redis_end_call(store_call *call, int error);

/* Whether it changes a tuple in a way that nobody would undo. */
static inline bool store_is_change(store_code code)
{
    return code == STORE_WRITE || code == STORE_ACKNOWLEDGE || code == STORE_GIVE_BACK ||
           code == STORE_RENEW || code == STORE_CANCEL || code == STORE_DELIVER;
}

static inline bool store_is_claim(store_code code)
{
    return code == STORE_CLAIM || code == STORE_CLAIM_AMONG;
}
