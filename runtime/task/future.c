/* Polling, and the futures that need no wait of their own. */
#include "task/polling.h"

int ramie_future_poll(ramie_future *future, ramie_waker *waker)
{
    return ramie_likely(future) ? ramie_future_advance(future, waker) : -EINVAL;
}

void ramie_steps_lost(void)
{
    ramie_panic("a future cannot go on at its step: is a RAMIE_AWAIT inside a switch?");
}

static int poll_yield(ramie_future *future, ramie_waker *waker)
{
    if (!waker)
        return -ECANCELED;
    if (future->step++)
        return 0;
    ramie_waker_wake(waker);
    return RAMIE_PENDING;
}

ramie_future *ramie_future_yield(ramie_future_slot *slot)
{
    *slot = (ramie_future_slot){.future.poll = poll_yield};
    return &slot->future;
}

static int poll_then(ramie_future *future, ramie_waker *waker)
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    int result = ramie_future_poll(slot->as.chain.current, waker);
    if (result == RAMIE_PENDING || !slot->as.chain.next)
        return result;
    slot->as.chain.current = slot->as.chain.next(result, slot->as.chain.arg);
    slot->as.chain.next = NULL;
    return slot->as.chain.current ? ramie_future_poll(slot->as.chain.current, waker) : result;
}

ramie_future *ramie_future_then(ramie_future_slot *slot, ramie_future *first,
                                ramie_future *(*next)(int result, void *arg), void *arg)
{
    *slot = (ramie_future_slot){.future.poll = poll_then, .as.chain = {first, next, arg}};
    return &slot->future;
}
