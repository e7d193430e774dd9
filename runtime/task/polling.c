/* Invariant: during a poll the thread's record is stackless. It is the worker's root in a task,
 * and a stand-in for the caller's own record anywhere else. */
#include "task/polling.h"

int ramie_poll_here(ramie_future *future, ramie_waker *waker, bool limited)
{
    ramie_fiber *self = ramie_self();
    if (ramie_fiber_is_stackless(self))
        return ramie_future_poll(future, waker);
    /* A fork inside the poll must not join a chain of the caller's. */
    ramie_thread_settle(ramie_this_thread());
    ramie_stand_in polling = {
        .record = {.waiter.target = &ramie_target_root,
                   .stack = self->stack,
                   .nested = self->nested},
        .budget = limited ? RAMIE_STAND_IN_BUDGET : UINT64_MAX,
    };
    ramie_this_thread()->fiber = &polling.record;
    int result = ramie_future_poll(future, waker);
    ramie_this_thread()->fiber = self;
    return result;
}

int ramie_future_drop(ramie_future *future)
{
    return ramie_poll_here(future, NULL, false);
}

bool ramie_poll_gives_way_slowly(ramie_waker *waker)
{
    ramie_thread *thread = ramie_this_thread();
    if (!thread->worker || thread->fiber != &thread->worker->root) {
        /* Someone may poll with a clone of a waker, outside any poll of ours. */
        if (!thread->fiber || !ramie_fiber_is_stackless(thread->fiber))
            return false;
        ramie_stand_in *polling = (ramie_stand_in *)thread->fiber;
        if (ramie_likely(polling->budget)) {
            polling->budget--;
            return false;
        }
    }
    ramie_waker_wake(waker);
    return true;
}
