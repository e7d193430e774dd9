/* Promises. One word holds NULL or the consumer's waker while the promise is open, and then:
 *
 *   open    -> FILLING -> FILLED   the producer, who stores the result and value in between
 *   open    -> DROPPED             the consumer
 *   DROPPED -> REFUSED             the producer
 *   DROPPED -> FREED               the consumer; the producer then frees the memory
 *
 * Invariant: the side that is last to let go frees it. Every write of the word releases what its
 * side has done, and every read acquires. */
#include "sys/pool.h"
#include "sys/spinlock.h"
#include "task/waker.h"

enum {
    FILLING = 1,
    FILLED,
    DROPPED,
    REFUSED,
    FREED
};

struct ramie_promise {
    ramie_future future;
    _Atomic uintptr_t word;
    void *value;
};

static bool is_open(uintptr_t word)
{
    return !word || word > FREED;
}

static int poll_promise(ramie_future *future, ramie_waker *waker)
{
    ramie_promise *promise = (ramie_promise *)future;
    uintptr_t word = ramie_load(&promise->word, acquire);
    if (is_open(word)) {
        if (waker && word == (uintptr_t)waker)
            return RAMIE_PENDING;
        uintptr_t next = waker ? (uintptr_t)ramie_waker_clone(waker) : DROPPED;
        bool open = ramie_cas(&promise->word, &word, next, acq_rel);
        ramie_waker_release(open ? (ramie_waker *)word : waker);
        if (open)
            return RAMIE_PENDING;
    }
    for (unsigned turns = 0; ramie_load(&promise->word, acquire) == FILLING;)
        ramie_backoff(&turns);
    return future->result;
}

int ramie_promise_new(ramie_promise **made)
{
    if (!made)
        return -EINVAL;
    ramie_promise *promise = ramie_pool_alloc(sizeof *promise);
    if (!promise)
        return -ENOMEM;
    *promise = (ramie_promise){.future.poll = poll_promise};
    *made = promise;
    return 0;
}

ramie_future *ramie_promise_future(ramie_promise *promise)
{
    return promise ? &promise->future : NULL;
}

void *ramie_promise_value(const ramie_promise *promise)
{
    return promise->future.ended ? promise->value : NULL;
}

void ramie_promise_free(ramie_promise *promise)
{
    if (!promise)
        return;
    ramie_future_poll(&promise->future, NULL);
    uintptr_t word = ramie_load(&promise->word, acquire);
    if (word != DROPPED || !ramie_cas(&promise->word, &word, FREED, acq_rel))
        ramie_pool_free(promise, sizeof *promise);
}

int ramie_promise_complete(ramie_promise *promise, int result, void *value)
{
    if (!promise)
        return -EINVAL;
    if (result == RAMIE_PENDING)
        ramie_panic("a promise was completed with RAMIE_PENDING");
    uintptr_t word = ramie_load(&promise->word, acquire);
    while ((is_open(word) || word == DROPPED) &&
           !ramie_cas(&promise->word, &word, word == DROPPED ? REFUSED : FILLING, acq_rel))
        continue;
    if (word == FREED)
        ramie_pool_free(promise, sizeof *promise);
    if (!is_open(word))
        return word == DROPPED || word == FREED ? -EPIPE : -EALREADY;

    promise->future.result = result;
    promise->value = value;
    ramie_store(&promise->word, FILLED, release);
    ramie_waker_spend((ramie_waker *)word);
    return 0;
}
