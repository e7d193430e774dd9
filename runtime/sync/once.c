/* A flag that is set under a mutex and read without it. */
#include "sync/claims.h"

#include <ramie/lock.h>

typedef struct RAMIE_OVERLAY once_state {
    ramie_mutex mutex;
    _Atomic bool done;
} once_state;

static_assert(sizeof(once_state) == sizeof(ramie_once), "it overlays the public struct");

static RAMIE_COLD int call_first(once_state *state, int (*fn)(void *), void *arg)
{
    ramie_shield_begin();
    int result = ramie_mutex_lock_until(&state->mutex, RAMIE_FOREVER);
    ramie_shield_end();
    if (result)
        ramie_panic("ramie_once_call: the function came back to its own once");
    if (!ramie_load(&state->done, relaxed)) {
        result = fn(arg);
        /* Release: publishes what fn did to ramie_once_call(). */
        ramie_store(&state->done, result >= 0, release);
    }
    ramie_mutex_unlock(&state->mutex);
    return result < 0 ? result : 0;
}

int ramie_once_call(ramie_once *once, int (*fn)(void *), void *arg)
{
    once_state *state = (once_state *)once;
    /* Acquire: pairs with call_first(). */
    return ramie_likely(ramie_load(&state->done, acquire)) ? 0 : call_first(state, fn, arg);
}
