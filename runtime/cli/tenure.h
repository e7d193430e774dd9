/* A lease that a fiber of its own keeps renewing.
 *
 * Invariant: ramie_tenure_end() comes a little before the moment at which the server could give
 * the tuple to someone else, however long a renewal takes to fail. */
#pragma once

#include "sys/atomic.h"

#include <ramie/space.h>
#include <ramie/sync.h>

typedef struct ramie_tenure {
    ramie_tuple *tuple;
    ramie_lease lease;
    ramie_event lost; /* the server has said that the lease is over */

    /* The rest is private. */
    ramie_space *space;
    int64_t duration;
    _Atomic ramie_time end;
    ramie_fiber *keeper;
} ramie_tenure;

/* As ramie_space_lease_tuple(). The tenure must not move until it is freed. */
int ramie_tenure_begin(ramie_tenure *tenure, ramie_space *space, ramie_fields pattern,
                       int64_t duration, ramie_time deadline);

/* Until when the tuple is the holder's, as far as is known now. Each renewal makes it later. */
ramie_time ramie_tenure_end(ramie_tenure *tenure);

/* As ramie_space_acknowledge(), or with a `result` as ramie_space_acknowledge_with(). It keeps
 * trying a server that cannot be reached for as long as the lease lasts. */
int ramie_tenure_acknowledge(ramie_tenure *tenure, const ramie_fields *result);

/* Stops renewing, and frees the tuple. A lease that was not settled then runs out. */
void ramie_tenure_free(ramie_tenure *tenure);
