/* Tuple spaces: bags of tuples that fibers and threads write, and find again by pattern.
 *
 * Among matches of one length and first field, or among maps with the same keys, the oldest is
 * found. Of the takers that wait for a tuple, the one that has waited longest gets it, and every
 * waiting reader sees it. Whoever finds a tuple sees all that its writer wrote before.
 *
 * Every call that is given a tuple or a pattern may return -EINVAL, -E2BIG or -ENOMEM, having done
 * nothing. Durations are nanoseconds, and RAMIE_FOREVER is one. */
#ifndef RAMIE_SPACE_H
#define RAMIE_SPACE_H

#include <ramie/fiber.h>
#include <ramie/tuple.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_space ramie_space;

/* Names a written tuple or a lease. It is above 0 and below 2^53, and a space gives none twice. */
typedef uint64_t ramie_id;

/* A zero field means no limit. Tuples that are leased count. */
typedef struct ramie_space_options {
    size_t max_tuples;
    size_t max_bytes; /* of tuples' memory, with payloads and attachments */
} ramie_space_options;

/* `options` may be NULL. Return -EINVAL or -ENOMEM. */
RAMIE_API int ramie_space_new(ramie_space **space);
RAMIE_API int ramie_space_new_with(ramie_space **space, const ramie_space_options *options);

/* Ends every wait with -EPIPE, and refuses writes with it. What is left can still be found, and a
 * search that finds nothing returns -EPIPE. Leases can still be settled. */
RAMIE_API void ramie_space_close(ramie_space *space);

/* Frees the space and its tuples; accepts NULL. Every call on it must have returned. Its watchers,
 * cases and evals may outlast it, and find it closed. */
RAMIE_API void ramie_space_free(ramie_space *space);

/* ---- Writing ---- */

/* A zero field means none. */
typedef struct ramie_write_options {
    /* The tuple expires this long after it is stored. If it is negative the tuple is not stored:
     * waiting readers see it, and watchers see it written and expire. */
    int64_t lifetime;
    /* Receives a name for ramie_space_renew() and ramie_space_cancel(). */
    ramie_id *id;
    /* See ramie_tuple_attachment(). */
    const void *attachment;
    size_t attachment_size;
} ramie_write_options;

/* Stores a copy of `tuple`, waiting only if the space is full. Return 0 or, with nothing written:
 * -ETIMEDOUT, -ECANCELED, -EPIPE, or -E2BIG for a tuple that alone exceeds `max_bytes`. */
RAMIE_API int ramie_space_write(ramie_space *space, ramie_fields tuple, ramie_time deadline);
RAMIE_API int ramie_space_write_with(ramie_space *space, ramie_fields tuple,
                                     const ramie_write_options *options, ramie_time deadline);

/* Writes up to INT_MAX tuples in order; others' may come between them. Returns how many were
 * written, which is fewer if an error stopped it, or that error if none was. If one is malformed,
 * none is written. */
RAMIE_API int ramie_space_write_many(ramie_space *space, const ramie_fields *tuples, size_t count,
                                     ramie_time deadline);

/* Linda's eval: a new fiber writes the tuple that fn(arg) returns, unless that is NULL, and frees
 * it. The fiber's result is that of the write, as an intptr_t. Otherwise as ramie_spawn(). */
RAMIE_API int ramie_space_eval(ramie_space *space, ramie_fiber **fiber,
                               ramie_tuple *(*fn)(void *arg), void *arg);

/* Removes the tuple that a write named `id`, as if it had expired. Returns -ESTALE if it is gone.
 * A leased one goes when its lease ends. */
RAMIE_API int ramie_space_cancel(ramie_space *space, ramie_id id);

/* Makes the tuple or the lease named `id` expire `duration` from now. Returns -ESTALE if it is gone
 * or has expired already. */
RAMIE_API int ramie_space_renew(ramie_space *space, ramie_id id, int64_t duration);

/* ---- Finding ---- */

/* Wait for a tuple that matches `pattern`, and fill its slots. Take removes the tuple, and read
 * leaves it. Return 0 or, with nothing taken: -ETIMEDOUT, -ECANCELED or -EPIPE. */
RAMIE_API int ramie_space_take(ramie_space *space, ramie_fields pattern, ramie_time deadline);
RAMIE_API int ramie_space_read(ramie_space *space, ramie_fields pattern, ramie_time deadline);

/* The same, and the caller also gets the tuple, which it frees with ramie_tuple_free(). */
RAMIE_API int ramie_space_take_tuple(ramie_space *space, ramie_fields pattern, ramie_tuple **tuple,
                                     ramie_time deadline);
RAMIE_API int ramie_space_read_tuple(ramie_space *space, ramie_fields pattern, ramie_tuple **tuple,
                                     ramie_time deadline);

/* Take and read as cases of select and of ramie_future_case(). Each holds a copy of the pattern, so
 * only its slots must last. Free it with ramie_case_free(), unless a future has taken it over. If
 * it could not be made, it is ready with the error, which is -ENOTSUP for a remote space. */
RAMIE_API ramie_case ramie_case_take(ramie_space *space, ramie_fields pattern);
RAMIE_API ramie_case ramie_case_read(ramie_space *space, ramie_fields pattern);

/* Frees what any case holds, if anything, and leaves it zeroed. */
RAMIE_API void ramie_case_free(ramie_case *c);

/* In the rest of this section, slots match their kind and receive nothing. */

/* Waits for one match, then takes as many as are there, up to `room`. Returns how many, each to be
 * freed, or an error of ramie_space_take(). */
RAMIE_API int ramie_space_take_many(ramie_space *space, ramie_fields pattern, ramie_tuple **tuples,
                                    size_t room, ramie_time deadline);

/* Return the number of matches, without waiting. They include each one that was there throughout
 * the call, and none that is leased. Free `*tuples` with ramie_tuples_free(). */
RAMIE_API int64_t ramie_space_count(ramie_space *space, ramie_fields pattern);
RAMIE_API int64_t ramie_space_read_all(ramie_space *space, ramie_fields pattern,
                                       ramie_tuple ***tuples);

/* ramie_space_read_all() of RAMIE_ANY, with the leased tuples too. */
RAMIE_API int64_t ramie_space_dump(ramie_space *space, ramie_tuple ***tuples);

/* ---- Leases ---- */

typedef struct ramie_lease {
    ramie_id id;
    uint32_t attempt; /* 1 for a tuple's first lease, 2 for its second */
} ramie_lease;

/* As ramie_space_take(), but the tuple comes back after `duration`, which is above 0, unless the
 * lease is acknowledged or renewed first. */
RAMIE_API int ramie_space_lease(ramie_space *space, ramie_fields pattern, int64_t duration,
                                ramie_lease *lease, ramie_time deadline);
RAMIE_API int ramie_space_lease_tuple(ramie_space *space, ramie_fields pattern, int64_t duration,
                                      ramie_lease *lease, ramie_tuple **tuple, ramie_time deadline);

/* Each of these four ends a lease and never waits for room. They return -ESTALE, and do nothing, if
 * it has expired or ended already. */

/* The tuple is gone for good. The result takes its place, even in a space that is full or closed.
 */
RAMIE_API int ramie_space_acknowledge(ramie_space *space, ramie_id lease);
RAMIE_API int ramie_space_acknowledge_with(ramie_space *space, ramie_id lease, ramie_fields result);

/* The tuple comes back now. Release counts the attempt, as expiry does; unlease does not. */
RAMIE_API int ramie_space_release(ramie_space *space, ramie_id lease);
RAMIE_API int ramie_space_unlease(ramie_space *space, ramie_id lease);

/* As ramie_space_take_many(), with a lease of its own for each tuple. On a store, it gathers no
 * more once half of `duration` has passed. */
RAMIE_API int ramie_space_lease_many(ramie_space *space, ramie_fields pattern, int64_t duration,
                                     ramie_lease *leases, ramie_tuple **tuples, size_t room,
                                     ramie_time deadline);

/* Acknowledge or renew up to INT_MAX leases, which share round trips. Each stands alone, and
 * `results` receives what its single call would return; but through a front end, failures that
 * befall only some are -RAMIE_EUNKNOWN. Return how many succeeded, or -EINVAL. */
RAMIE_API int ramie_space_acknowledge_many(ramie_space *space, const ramie_lease *leases,
                                           size_t count, int *results);
RAMIE_API int ramie_space_renew_many(ramie_space *space, const ramie_lease *leases, size_t count,
                                     int64_t duration, int *results);

/* ---- Watching ---- */

typedef struct ramie_watcher ramie_watcher;

/* A lease that is acknowledged is a take. Its start and a return are no events. */
typedef enum ramie_change {
    RAMIE_WRITTEN = 1,
    RAMIE_TAKEN = 2,
    RAMIE_LAPSED = 4, /* it expired or was cancelled */
    RAMIE_ALL_CHANGES = 7,
    RAMIE_MISSED = 8 /* the watcher was full; nobody need ask for this one */
} ramie_change;

typedef struct ramie_notice {
    ramie_change change;
    ramie_tuple *tuple; /* the caller frees it; NULL with RAMIE_MISSED */
    uint64_t missed;    /* with RAMIE_MISSED: how many notices were dropped at this point */
} ramie_notice;

#define RAMIE_MAX_NOTICES ((size_t)1 << 24)

/* Starts to collect those `changes` that befall tuples matching `pattern`, whose slots receive
 * nothing. It holds `capacity` notices, 1,024 if that is 0, and counts those that do not fit. */
RAMIE_API int ramie_space_watch(ramie_space *space, ramie_fields pattern, unsigned changes,
                                size_t capacity, ramie_watcher **watcher);

/* Waits for the next notice. Returns 0, -ETIMEDOUT, -ECANCELED, or -EPIPE once the watcher or its
 * space is closed and no notice is left. */
RAMIE_API int ramie_watcher_next(ramie_watcher *watcher, ramie_notice *notice, ramie_time deadline);
RAMIE_API ramie_case ramie_case_notice(ramie_watcher *watcher, ramie_notice *notice);

/* Stops collecting. */
RAMIE_API void ramie_watcher_close(ramie_watcher *watcher);

/* Closes and frees it; accepts NULL. Every call on it must have returned. */
RAMIE_API void ramie_watcher_free(ramie_watcher *watcher);

/* ---- Statistics ---- */

/* About the tuples of one length and first field. The totals count from the time that these came
 * into use, and may start again after a time with none stored or awaited. */
typedef struct ramie_head_stats {
    /* The first field, or the sorted list of a map's keys. In one last row it may be RAMIE_ANY:
     * that has the waiters that fix no first field, and the totals of rows that are gone. */
    ramie_value head;
    size_t length;
    bool is_map;
    uint64_t tuples, leases, waiters; /* now; `tuples` leaves out the leased ones */
    uint64_t writes, takes;           /* totals */
} ramie_head_stats;

/* Calls `visit`, which may wait, with each row, which lasts for that call. It stops at a result
 * other than 0, and returns that. */
RAMIE_API int ramie_space_stats(ramie_space *space,
                                int (*visit)(const ramie_head_stats *row, void *context),
                                void *context);

RAMIE_END_DECLS

#endif
