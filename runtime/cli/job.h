/* One job of `ramie work`: a leased tuple, and the command that is run for it.
 *
 * Invariant: a job's tuple leaves the space only when its command has succeeded, or in exchange for
 * a failure tuple. The command never outlives the lease. */
#pragma once

#include "cli/tenure.h"

/* What the jobs of one `ramie work` share. */
typedef struct ramie_workshop {
    /* Fixed before the first job. */
    ramie_space *space;
    ramie_fields pattern;
    char *const *words;
    const char *results, *failures; /* first fields; `results` may be NULL */
    int64_t lease, time_limit, retry_delay;
    uint32_t retries;

    ramie_semaphore slots;       /* a permit for each command that may still start */
    ramie_wait_group unfinished; /* jobs */
    ramie_event stopping;        /* no further job is to start */
    ramie_event killing;         /* running commands are to be killed, and their jobs given back */
    _Atomic bool broken;         /* this worker cannot run jobs; read once all have ended */

    /* For people to read, so relaxed. */
    _Atomic uint64_t running, done, retried, failed, lost;
} ramie_workshop;

typedef struct ramie_job_order {
    ramie_workshop *workshop;
    ramie_tuple *tuple;
    ramie_lease lease;
    ramie_tenure tenure; /* of those two */
} ramie_job_order;

/* A fiber's function. It takes over its argument, an order from ramie_alloc(), with one permit of
 * `slots` and one count of `unfinished`. */
void *ramie_job_carry_out(void *argument);

/* Says why, and stops the workshop. */
void ramie_workshop_break(ramie_workshop *workshop, const char *what, const char *why);
