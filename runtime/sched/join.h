/* A fiber's `end`: how its end meets the holder of its handle.
 *
 *   RUNNING  -> a case            the joiner arms; and back, if it gives up
 *   RUNNING  -> DETACHED          the holder; the fiber then frees itself
 *   RUNNING  -> ENDED, FAILED     the fiber, which never touches its record again
 *   a case   -> ENDING -> ...     the same, but it claims the joiner on the way
 *   ENDED, FAILED -> DETACHED     the holder, as it gives up the handle
 *
 * Most fibers end on the worker that spawned them, and are joined there. So a fiber that ends on
 * its `birthplace` makes its move inside that worker's gate, with no locked instruction. A holder
 * on any other thread first clears `birthplace` and waits to see that gate at rest. */
#pragma once

#include "sched/worker.h"

enum {
    RAMIE_RUNNING,
    RAMIE_DETACHED,
    RAMIE_ENDING,
    RAMIE_ENDED,
    RAMIE_FAILED
};

/* Makes `outcome` known. Returns a case that the caller must complete with 0; RAMIE_RUNNING if
 * there is none; or RAMIE_DETACHED, having done nothing. `inside` is NULL, or the calling thread's
 * worker, whose gate it has entered. */
RAMIE_INLINE uintptr_t ramie_join_publish(ramie_fiber *fiber, const ramie_worker *inside,
                                          uintptr_t outcome)
{
    /* Sequentially consistent: see ramie_gate_at_rest(). */
    bool alone = inside && ramie_load(&fiber->birthplace, seq_cst) == inside->birthplace;
    /* Acquire: takes the case, or the detacher's last use. Release: publishes the result. */
    uintptr_t end = ramie_load(&fiber->end, acquire);
    if (ramie_unlikely(!alone)) {
        while (
            end != RAMIE_DETACHED &&
            !ramie_cas(&fiber->end, &end, end == RAMIE_RUNNING ? outcome : RAMIE_ENDING, acq_rel))
            continue;
        if (end == RAMIE_RUNNING)
            return end;
    }
    if (ramie_unlikely(end != RAMIE_RUNNING)) {
        if (end == RAMIE_DETACHED)
            return end;
        if (!ramie_waiter_claim(((ramie_case *)end)->waiter, RAMIE_CLAIMED))
            end = RAMIE_RUNNING;
    }
    ramie_store(&fiber->end, outcome, release);
    return end;
}
