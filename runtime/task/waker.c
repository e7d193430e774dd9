#include "task/waker.h"

static bool is_task(ramie_waker *waker)
{
    return ramie_load(&waker->word, relaxed) & RAMIE_WAKER_IS_TASK;
}

ramie_waker *ramie_waker_clone(ramie_waker *waker)
{
    return waker ? ramie_waker_reference(waker) : NULL;
}

void ramie_waker_wake(ramie_waker *waker)
{
    if (!waker)
        return;
    if (is_task(waker)) {
        ramie_task_wake(waker, 0);
        return;
    }
    /* Release: pairs with ramie_waker_rearm(). Acquire: what that poller did comes first. */
    ramie_relay *relay = (ramie_relay *)waker;
    if (!(ramie_fetch_or(&waker->word, RAMIE_WAKER_WOKEN, acq_rel) & RAMIE_WAKER_WOKEN))
        relay->kind->wake(relay);
}

void ramie_waker_release(ramie_waker *waker)
{
    if (!waker || !ramie_waker_unreference(waker))
        return;
    if (is_task(waker))
        ramie_task_destroy(waker);
    else
        ((ramie_relay *)waker)->kind->destroy((ramie_relay *)waker);
}

void ramie_waker_spend(ramie_waker *waker)
{
    if (waker && is_task(waker)) {
        ramie_task_wake(waker, RAMIE_WAKER_REFERENCE);
        return;
    }
    ramie_waker_wake(waker);
    ramie_waker_release(waker);
}

/* On a bell, each write releases the waker or the news that it stores, and each read acquires. */

void ramie_bell_ring(ramie_bell *bell)
{
    ramie_waker *listener = ramie_exchange(&bell->listener, RAMIE_RUNG, acq_rel);
    if (listener != RAMIE_RUNG)
        ramie_waker_spend(listener);
}

bool ramie_bell_listen(ramie_bell *bell, ramie_waker *waker)
{
    ramie_waker *listener = ramie_load(&bell->listener, acquire);
    if (listener == waker || listener == RAMIE_RUNG)
        return listener == waker;
    bool silent = ramie_cas(&bell->listener, &listener, ramie_waker_clone(waker), acq_rel);
    ramie_waker_release(silent ? listener : waker);
    return silent;
}

void ramie_bell_reset(ramie_bell *bell, ramie_waker *waker)
{
    ramie_waker *listener = ramie_exchange(&bell->listener, ramie_waker_clone(waker), acq_rel);
    if (listener != RAMIE_RUNG)
        ramie_waker_release(listener);
}
