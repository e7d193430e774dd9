/* Cases that were claimed under a lock, and are to be woken in the same order once it is dropped.
 */
#pragma once

#include "sched/wait.h"

/* Linked by `previous`, which a case that has left its queue no longer uses. Zeroed, it is empty.
 */
typedef struct ramie_claims {
    ramie_case *first, *last;
} ramie_claims;

RAMIE_INLINE void ramie_claims_add(ramie_claims *claims, ramie_case *c)
{
    c->previous = NULL;
    if (claims->last)
        claims->last->previous = c;
    else
        claims->first = c;
    claims->last = c;
}

RAMIE_INLINE void ramie_claims_add_all(ramie_claims *claims, ramie_case_queue *queue)
{
    for (ramie_case *c; (c = ramie_case_queue_claim(queue));)
        ramie_claims_add(claims, c);
}

RAMIE_INLINE void ramie_claims_complete(const ramie_claims *claims, int result)
{
    for (ramie_case *c = claims->first, *next; c; c = next) {
        next = c->previous;
        ramie_case_complete(c, result);
    }
}

/* Begins a lock that cannot be cancelled. A host may switch here, so that a simulation tries other
 * orders of locking. */
RAMIE_INLINE void ramie_lock_enter(void)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_note_call(thread);
    if (ramie_unlikely(thread->host))
        ramie_host_checkpoint();
}

/* Declares the private form of a public struct that callers embed as opaque words. */
#define RAMIE_OVERLAY __attribute__((may_alias))
