/* What each kind of space provides. The public calls check their arguments and then come here, so
 * an operation is given only well-formed tuples and patterns, and returns as its public call does.
 *
 * A kind of space embeds a ramie_space, and starts it with ramie_space_init(). */
#pragma once

#include "sys/atomic.h"

#include <ramie/space.h>

typedef enum ramie_intent {
    RAMIE_TO_READ,
    RAMIE_TO_TAKE,
    RAMIE_TO_LEASE
} ramie_intent;

/* A search for one tuple. Whoever finds it calls ramie_request_fill(). The `data` of a case named
 * "tuple take", "tuple read" or "tuple lease" begins with a pointer to one, for a dump to show. */
typedef struct ramie_request {
    ramie_fields pattern; /* without its ramie_into_tuple() */
    ramie_intent intent;
    ramie_tuple **tuple, **whole; /* either or both may be NULL */
    int64_t duration;             /* for a lease: above 0 */
    ramie_lease *lease;           /* for a lease: the operation fills it */
    bool fills_no_slot;
} ramie_request;

typedef enum ramie_settlement {
    RAMIE_ACKNOWLEDGE,
    RAMIE_RELEASE,
    RAMIE_UNLEASE
} ramie_settlement;

typedef int ramie_stats_visitor(const ramie_head_stats *row, void *context);

typedef struct ramie_space_operations {
    /* `options` may be NULL. */
    int (*write)(ramie_space *space, ramie_fields tuple, const ramie_write_options *options,
                 ramie_time deadline);
    int (*find)(ramie_space *space, const ramie_request *request, ramie_time deadline);
    /* Counts the matches, and unless `tuples` is NULL returns them in an array from malloc(). */
    int64_t (*gather)(ramie_space *space, ramie_fields pattern, bool leased_too,
                      ramie_tuple ***tuples);
    /* `result` is NULL except perhaps with RAMIE_ACKNOWLEDGE. */
    int (*settle)(ramie_space *space, ramie_id lease, ramie_settlement how,
                  const ramie_fields *result);
    int (*renew)(ramie_space *space, ramie_id id, int64_t duration);
    int (*cancel)(ramie_space *space, ramie_id id);
    int (*stats)(ramie_space *space, ramie_stats_visitor *visit, void *context);

    /* Starts to post to `watcher`, and may leave a handle in `*watch`. `pattern` is borrowed. */
    int (*watch)(ramie_space *space, ramie_fields pattern, unsigned changes, ramie_watcher *watcher,
                 void **watch);
    /* Comes once for each successful `watch`. The space must not use the watcher afterwards, unless
     * it has retained it. */
    void (*unwatch)(ramie_space *space, void *watch);

    /* May come more than once, and comes before `destroy`. */
    void (*close)(ramie_space *space);
    /* After ramie_space_free(), once no watcher, case or eval is left. */
    void (*destroy)(ramie_space *space);

    /* Optional: without them, a batch is a series of single calls. `count` and `room` are above 0,
     * and at most INT_MAX. */
    int (*write_many)(ramie_space *space, const ramie_fields *tuples, size_t count,
                      ramie_time deadline);
    /* The request's `tuple` and `lease` are arrays, and no slot is filled. */
    int (*find_many)(ramie_space *space, const ramie_request *request, size_t room,
                     ramie_time deadline);
    /* Renews each lease for `duration`, or acknowledges it if that is 0. */
    void (*confirm_many)(ramie_space *space, const ramie_lease *leases, size_t count,
                         int64_t duration, int *results);
    /* Optional, in place of `write`, for a space that keeps ramie_tuples. It takes over `tuple`,
     * even if it fails, and its `settle` may meet ramie_shared_bytes(). */
    int (*write_tuple)(ramie_space *space, ramie_tuple *tuple, const ramie_write_options *options,
                       ramie_time deadline);
    /* Optional: without it, a case is ready with -ENOTSUP. */
    int (*make_case)(ramie_space *space, const ramie_request *request, ramie_case *c);
} ramie_space_operations;

struct ramie_space {
    const ramie_space_operations *operations;
    _Atomic size_t references; /* the user's, and one for each watcher, case and eval */
};

static inline void ramie_space_init(ramie_space *space, const ramie_space_operations *operations)
{
    *space = (ramie_space){.operations = operations, .references = 1};
}

ramie_space *ramie_space_retain(ramie_space *space);
void ramie_space_unreference(ramie_space *space);

/* Fills the request's slots and tuples from one that matches it. It cannot fail, and the caller
 * keeps its own reference. */
RAMIE_SHARED void ramie_request_fill(const ramie_request *request, ramie_tuple *tuple);

/* A `find` by way of the space's `find_many`. */
static inline int ramie_find_as_batch(ramie_space *space, const ramie_request *request,
                                      ramie_time deadline)
{
    ramie_tuple *tuple = NULL;
    ramie_request batch = *request;
    batch.tuple = &tuple;
    int result = space->operations->find_many(space, &batch, 1, deadline);
    if (result < 0)
        return result;
    ramie_request_fill(request, tuple);
    ramie_tuple_free(tuple);
    return 0;
}

/* Queues a notice, retaining `tuple`, or counts it as missed. Any thread may call these at any
 * time, and none of them waits. */
RAMIE_SHARED void ramie_watcher_post(ramie_watcher *watcher, ramie_change change,
                                     ramie_tuple *tuple);
RAMIE_SHARED void ramie_watcher_miss(ramie_watcher *watcher, uint64_t count);
/* No more notices will come: after those that are queued, the reader gets `error`. */
RAMIE_SHARED void ramie_watcher_end(ramie_watcher *watcher, int error);
RAMIE_SHARED ramie_watcher *ramie_watcher_retain(ramie_watcher *watcher);
RAMIE_SHARED void ramie_watcher_release(ramie_watcher *watcher);
