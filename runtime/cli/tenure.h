/* Leases that a fiber of their own keeps renewing.
 *
 * Invariant: ramie_tenure_end() comes a little before the moment at which the server could give
 * the last of the tuples to someone else, however long a renewal takes to fail. */
#pragma once

#include "sys/atomic.h"

#include <ramie/space.h>
#include <ramie/sync.h>

enum {
    RAMIE_TENURE_MOST = 256
};

typedef struct ramie_tenure {
    /* The holder provides these three: arrays with room for `count`, up to RAMIE_TENURE_MOST. */
    ramie_tuple **tuples;
    ramie_lease *leases;
    size_t count;
    ramie_event lost; /* the server has said that every lease is over */

    /* The rest is private. */
    ramie_space *space;
    int64_t duration;
    _Atomic ramie_time end;
    ramie_fiber *keeper;
} ramie_tenure;

/* As ramie_space_lease_many(), but it returns 0 and leaves the number in `count`. The tenure must
 * not move until it is freed. */
int ramie_tenure_begin(ramie_tenure *tenure, ramie_space *space, ramie_fields pattern,
                       int64_t duration, ramie_time deadline);

/* Until when the tuples are the holder's, as far as is known now. Each renewal makes it later. */
ramie_time ramie_tenure_end(ramie_tenure *tenure);

/* Acknowledges the first `count`, or the only one with a `result`, and returns 0 or an error that
 * one of them met. It keeps trying a server that cannot be reached for as long as the leases last.
 */
int ramie_tenure_acknowledge(ramie_tenure *tenure, size_t count, const ramie_fields *result);

/* Unleases those from the `first` on. */
void ramie_tenure_give_back(ramie_tenure *tenure, size_t first);

/* Stops renewing, and frees the tuples. Leases that were not settled then run out. */
void ramie_tenure_free(ramie_tenure *tenure);
