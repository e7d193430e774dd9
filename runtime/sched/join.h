/* A fiber's `end`: how its end meets the holder of its handle.
 *
 *   RUNNING  -> a case            the joiner arms; and back, if it gives up
 *   RUNNING  -> DETACHED          the holder; the fiber then frees itself
 *   RUNNING  -> ENDED, FAILED     the fiber, which never touches its record again
 *   a case   -> ENDING -> ...     the same, but it claims the joiner on the way
 *   ENDED, FAILED -> DETACHED     the holder, as it gives up the handle
 */
#pragma once

#include "sched/fiber.h"

enum {
    RAMIE_RUNNING,
    RAMIE_DETACHED,
    RAMIE_ENDING,
    RAMIE_ENDED,
    RAMIE_FAILED
};

/* Makes `outcome` known, unless the fiber is detached: then it returns false and does nothing. Sets
 * `*joiner` to a case that the caller must complete with 0, or to NULL. */
RAMIE_INLINE bool ramie_join_publish(ramie_fiber *fiber, uintptr_t outcome, ramie_case **joiner)
{
    *joiner = NULL;
    /* Acquire: takes the case, or the detacher's last use. Release: publishes the result. */
    uintptr_t end = ramie_load(&fiber->end, acquire);
    do {
        if (end == RAMIE_DETACHED)
            return false;
    } while (!ramie_cas(&fiber->end, &end, end == RAMIE_RUNNING ? outcome : RAMIE_ENDING, acq_rel));
    if (end != RAMIE_RUNNING) {
        ramie_case *c = (ramie_case *)end;
        if (ramie_waiter_claim(c->waiter, RAMIE_CLAIMED))
            *joiner = c;
        ramie_store(&fiber->end, outcome, release);
    }
    return true;
}
