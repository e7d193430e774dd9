/* Waiting for the first of several things. */
#ifndef RAMIE_SELECT_H
#define RAMIE_SELECT_H

#include <ramie/time.h>

#include <limits.h>

RAMIE_BEGIN_DECLS

/* In place of a result: not ready yet. Only a future's poll returns it. */
#define RAMIE_PENDING INT_MIN

/* One thing to wait for, made by a ramie_case_*() function. Making one has no effect, and it can
 * be used again and again. A zeroed case is never ready, which switches that place off. */
typedef struct ramie_case {
    /* Once select has chosen this case: what the call of the same name would have returned. */
    int result;

    /* The rest is private. */
    int detail;
    const struct ramie_case_kind *kind;
    void *object;
    void *data;
    struct ramie_waiter *waiter;
    struct ramie_case *next, *previous;
} ramie_case;

#define RAMIE_MAX_CASES 65536

/* Waits until one case takes effect, and returns its index. No other takes effect; among those
 * that are ready each has the same chance. Returns -ETIMEDOUT, -ECANCELED or -EINVAL with none. */
RAMIE_API int ramie_select(ramie_case *cases, size_t count, ramie_time deadline);

RAMIE_END_DECLS

#endif
