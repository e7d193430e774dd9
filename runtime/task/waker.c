#include "task/waker.h"

static bool is_task(ramie_waker *waker)
{
    return ramie_load(&waker->state, relaxed) & RAMIE_WAKER_IS_TASK;
}

ramie_waker *ramie_waker_clone(ramie_waker *waker)
{
    /* Relaxed: the caller's own reference keeps it alive. */
    if (waker && ramie_load(&waker->references, relaxed) &&
        ramie_fetch_add(&waker->references, 1, relaxed) > INT32_MAX)
        ramie_panic("a waker has too many clones");
    return waker;
}

void ramie_waker_wake(ramie_waker *waker)
{
    if (!waker)
        return;
    if (is_task(waker)) {
        ramie_task_wake(waker);
        return;
    }
    /* Release: pairs with ramie_waker_rearm(). Acquire: what that poller did comes first. */
    ramie_relay *relay = (ramie_relay *)waker;
    if (!(ramie_fetch_or(&waker->state, RAMIE_WAKER_WOKEN, acq_rel) & RAMIE_WAKER_WOKEN))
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

/* On a bell, each write releases the waker or the news that it stores, and each read acquires. */

void ramie_bell_ring(ramie_bell *bell)
{
    ramie_waker *listener = ramie_exchange(&bell->listener, RAMIE_RUNG, acq_rel);
    if (listener != RAMIE_RUNG) {
        ramie_waker_wake(listener);
        ramie_waker_release(listener);
    }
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
