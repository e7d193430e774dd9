/* Ways to carry a number from one fiber or thread to another, which between them use every
 * primitive. A put or get that fails has had no effect. */
#pragma once

#include <ramie.h>

typedef struct route route;

typedef struct route_kind {
    const char *name;
    int (*open)(route *way, uint64_t choice);
    int (*put)(route *way, int64_t item, ramie_time deadline);
    int (*get)(route *way, int64_t *item, ramie_time deadline);
} route_kind;

enum {
    ROUTE_SLOTS = 8
};

/* Zeroed before it is opened. */
struct route {
    ramie_chan *channels[2];
    ramie_space *space;
    ramie_io ends[2];
    ramie_mutex mutex;
    ramie_cond changed[2];
    ramie_rwlock rwlock;
    ramie_semaphore free, full;
    int64_t slots[ROUTE_SLOTS];
    unsigned head, tail;
};

extern const route_kind route_kinds[];
extern const size_t route_kind_count;

/* Also after an open that failed. */
void route_close(route *way);
