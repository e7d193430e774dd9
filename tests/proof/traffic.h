/* Unique items over one route, between fibers and threads of every sort. */
#pragma once

#include "proof/routes.h"

typedef struct traffic {
    const route_kind *kind;
    uint64_t seed;
    long items; /* for each of up to `actors` producers */
    int actors;
    /* Random deadlines and cancellations. They would also hide a lost wake-up, so not all have
     * them. */
    bool stormy;
    /* Errors of exhaustion are expected, and the call is made again. */
    bool faulty;
} traffic;

/* On a plain thread. Fails unless each item arrives once, and returns the puts and gets made. */
long traffic_run(traffic plan);
