/* Terms: the lifetimes of tuples, and leases. Each has an id and a deadline.
 *
 *   a time -> another     a renewal, before the first has passed
 *   a time -> ENDED       whoever finds that it has passed; the settling of a lease; a tuple's end
 *
 * Invariant: the one who ends a lease holds its tuple. Anyone who finds a lifetime ended may remove
 * its tuple. All calls but ramie_term_destroy() are made in a section. */
#pragma once

#include "space/engine.h"

#define RAMIE_ENDED ((ramie_time) - 1)

typedef struct ramie_term {
    ramie_garbage garbage;
    ramie_id id;
    _Atomic ramie_time deadline;
    _Atomic ramie_place place; /* 0 until its tuple is stored; a lifetime pins the chunk */
    bool is_lease;

    /* The keeper's. */
    _Atomic uint8_t news;
    struct ramie_term *next_news;
    ramie_wheel_entry entry;
} ramie_term;

ramie_id ramie_term_next_id(ramie_engine *engine);

/* Returns 0, -ENOMEM or an error of ramie_start(). Then begin it, or finish it, or both. */
int ramie_term_new(ramie_engine *engine, int64_t duration, bool is_lease, ramie_term **result);
void ramie_term_begin(ramie_engine *engine, ramie_term *term, ramie_place place);

/* Comes once, when a lifetime's tuple is gone or a lease has ended. The keeper then frees it. */
void ramie_term_finish(ramie_engine *engine, ramie_term *term);

/* Whether it has ended, or does so now because its time has passed. For lifetimes. */
bool ramie_term_is_over(ramie_term *term);

/* Ends the term if its time has passed, with all that follows. */
void ramie_term_check(ramie_engine *engine, ramie_term *term);

/* Gives the caller, who has leased the tuple at `place`, its lease. If that fails the tuple goes
 * back. */
int ramie_term_lease(ramie_engine *engine, ramie_place place, const ramie_request *request);

/* Ends a lease that is still running, and returns the place of its tuple, or else 0. */
ramie_place ramie_term_end_lease(ramie_engine *engine, ramie_id id);

/* As the public calls. */
int ramie_term_renew(ramie_engine *engine, ramie_id id, int64_t duration);
int ramie_term_cancel(ramie_engine *engine, ramie_id id);

void ramie_term_destroy(ramie_garbage *garbage);
