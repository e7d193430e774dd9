/* Where a poll runs, and for how long. */
#pragma once

#include "sched/worker.h"

#include <ramie/future.h>

/* ramie_future_poll() for a future that is not NULL. */
RAMIE_INLINE int ramie_future_advance(ramie_future *future, ramie_waker *waker)
{
    if (future->ended)
        return future->result;
    int result = ramie_likely(future->poll) ? future->poll(future, waker) : -EINVAL;
    if (result == RAMIE_PENDING) {
        if (waker)
            return result;
        result = -ECANCELED;
    }
    future->result = result;
    future->ended = true;
    return result;
}

/* Polls on the calling fiber or thread as a worker would, so that a blocking wait aborts. A poll
 * that is not `limited` never gives way. */
int ramie_poll_here(ramie_future *future, ramie_waker *waker, bool limited);

bool ramie_poll_gives_way_slowly(ramie_waker *waker);

/* Whether a worker polls, and not a fiber or thread that awaits the future. */
RAMIE_INLINE bool ramie_poll_is_a_tasks(void)
{
    ramie_thread *thread = ramie_this_thread();
    return thread->worker && thread->fiber == &thread->worker->root;
}

/* Whether a future that could go on at once must return RAMIE_PENDING instead; if so, `waker` has
 * been woken. A future that always finds its waits ready would otherwise keep its worker, and never
 * meet its deadline or cancellation. */
RAMIE_INLINE bool ramie_poll_gives_way(ramie_waker *waker)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_worker *worker = thread->worker;
    return !(worker && thread->fiber == &worker->root &&
             ramie_likely(!ramie_worker_nudged(worker))) &&
           ramie_poll_gives_way_slowly(waker);
}
