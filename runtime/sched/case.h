/* What a primitive provides so that anything can wait on it, alone or in a select.
 *
 * The kind owns a case's `object`, `data` and `detail`, and its links while it is armed. A case can
 * be waited on many times, so a kind leaves the first three as it found them. */
#pragma once

#include "sched/waiter.h"

#include <sys/types.h>

typedef struct ramie_case_kind {
    /* What a fiber that waits on it is doing, such as "join". */
    const char *name;

    /* Takes effect and returns the result, or returns RAMIE_PENDING and does nothing. No waiter is
     * open, and it must not wait. */
    int (*attempt)(ramie_case *c);

    /* Files the case, whose `waiter` is open, where completers will find it, and returns 0. It
     * never takes effect, since another case may be claimed at any moment: if an attempt would now
     * succeed, it leaves nothing filed and returns RAMIE_PENDING, and the wait starts over. Or it
     * leaves nothing filed and returns an error, which becomes the case's result. It must pass over
     * other cases of the same waiter. */
    int (*arm)(ramie_case *c);

    /* Unfiles an armed case that did not win. Afterwards nobody touches it. */
    void (*disarm)(ramie_case *c);

    /* Optional. Runs on the waiting side for the case that won, which its completer has unfiled,
     * and returns the final result. */
    int (*collect)(ramie_case *c);

    /* Optional, for a case that outlives the expression that made it, as in a future. `keep` makes
     * it own a copy of what it borrows, such as a pattern, and returns 0 or an error. After a 0,
     * `forget` frees the copy. The case may be moved between the two. */
    int (*keep)(ramie_case *c);
    void (*forget)(ramie_case *c);

    /* Optional, where an attempt costs a system call: whether it would probably fail. A task then
     * arms at once, and hears from the reactor. */
    bool (*seems_idle)(const ramie_case *c);

    /* Optional, for a case that waits on a pidfd: the process, which a host's scheduler is told. */
    pid_t (*child)(const ramie_case *c);
} ramie_case_kind;

/* Armed cases, oldest first, under their primitive's lock. A zeroed queue is empty. They form a
 * ring, and `next` is NULL in a case that has been removed. */
typedef struct ramie_case_queue {
    ramie_case *first;
} ramie_case_queue;

RAMIE_INLINE void ramie_case_queue_push(ramie_case_queue *queue, ramie_case *c)
{
    ramie_case *first = queue->first;
    if (ramie_likely(!first)) {
        queue->first = c->next = c->previous = c;
        return;
    }
    c->next = first;
    c->previous = first->previous;
    first->previous->next = c;
    first->previous = c;
}

/* Does nothing if a completer has removed it already. */
RAMIE_INLINE void ramie_case_queue_remove(ramie_case_queue *queue, ramie_case *c)
{
    ramie_case *next = c->next;
    if (ramie_likely(next == c)) {
        queue->first = NULL;
    } else if (next) {
        next->previous = c->previous;
        c->previous->next = next;
        if (queue->first == c)
            queue->first = next;
    }
    c->next = NULL;
}

/* The case after `c`, or NULL at the end. */
RAMIE_INLINE ramie_case *ramie_case_queue_after(const ramie_case_queue *queue, const ramie_case *c)
{
    return c->next == queue->first ? NULL : c->next;
}

/* Removes cases until it has claimed one, or returns NULL. The caller owes that one a
 * ramie_case_complete(), after unlocking. */
RAMIE_INLINE ramie_case *ramie_case_queue_claim(ramie_case_queue *queue)
{
    for (ramie_case *c; (c = queue->first);) {
        ramie_case_queue_remove(queue, c);
        if (ramie_likely(ramie_waiter_claim(c->waiter, RAMIE_CLAIMED)))
            return c;
    }
    return NULL;
}
