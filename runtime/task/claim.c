/* Invariant: while `pending`, the waiter is open or its wake is owed, and the claim lasts until
 * that wake has rung the bell. A withdrawal that comes too late therefore waits for the ring, which
 * is a few instructions away, and hands over what took effect. */
#include "task/claim.h"

#include "sys/pool.h"
#include "task/polling.h"

typedef struct timing {
    ramie_time deadline;
    ramie_timer timer;
} timing;

static timing *timing_of(ramie_claim *claim)
{
    return (timing *)(void *)&claim->cases[claim->owned];
}

static size_t size_for(uint32_t owned, bool timed)
{
    return sizeof(ramie_claim) + owned * sizeof(ramie_case) + (timed ? sizeof(timing) : 0);
}

static void wake(ramie_waiter *waiter)
{
    ramie_bell_ring(&((ramie_claim *)waiter)->bell);
}

static void destroy(ramie_waiter *waiter)
{
    ramie_claim *claim = (ramie_claim *)waiter;
    ramie_pool_free(claim, size_for(claim->owned, claim->timed));
}

ramie_claim *ramie_claim_new(ramie_case *borrowed, uint32_t count, ramie_time deadline)
{
    static const ramie_target target = {.wake = wake, .destroy = destroy};
    uint32_t owned = borrowed ? 0 : count;
    bool timed = deadline != RAMIE_FOREVER;
    ramie_claim *claim = ramie_pool_alloc(size_for(owned, timed));
    if (!claim)
        return NULL;
    /* Field by field: compilers would make a call to clear a struct of this size. */
    ramie_waiter_init(&claim->waiter, &target);
    claim->wait = (ramie_wait){
        .waiter = &claim->waiter, .cases = borrowed ? borrowed : claim->cases, .count = count};
    claim->owned = owned;
    claim->timed = timed;
    claim->pending = false;
    if (timed)
        timing_of(claim)->deadline = deadline;
    return claim;
}

/* Makes sure that no wake is still to come. */
static void withdraw(ramie_claim *claim)
{
    if (ramie_wait_withdraw(&claim->wait)) {
        ramie_bell_reset(&claim->bell, NULL);
        return;
    }
    for (unsigned turns = 0; !ramie_bell_has_rung(&claim->bell);)
        ramie_backoff(&turns);
}

/* Finishes a withdrawn wait. A hint is followed up, since nobody else was given it. */
static int abandon(ramie_claim *claim, int otherwise)
{
    claim->pending = false;
    int index = ramie_wait_finish(&claim->wait);
    if (index == RAMIE_PENDING)
        index = ramie_wait_start(&claim->wait, RAMIE_NOWAIT);
    return index >= 0 ? index : otherwise;
}

static int start(ramie_claim *claim, ramie_waker *waker)
{
    ramie_time deadline = claim->timed ? timing_of(claim)->deadline : RAMIE_FOREVER;
    /* With cases, a deadline that has passed is rare, and the timer finds that out soon enough. */
    if (claim->timed && !claim->wait.count && deadline <= ramie_now())
        return -ETIMEDOUT;
    /* Relaxed: arming publishes it. */
    ramie_store(&claim->bell.listener, ramie_waker_reference(waker), relaxed);
    int index = ramie_wait_start(&claim->wait, deadline);
    if (index != RAMIE_PENDING) {
        ramie_waker_release(waker);
        return index;
    }

    claim->pending = true;
    if (claim->timed) {
        int status = ramie_timer_start(&timing_of(claim)->timer, &claim->waiter, deadline);
        if (status < 0) {
            withdraw(claim);
            return abandon(claim, status);
        }
    }
    return RAMIE_PENDING;
}

int ramie_claim_poll(ramie_claim *claim, ramie_waker *waker)
{
    if (!claim->pending)
        return waker ? start(claim, waker) : -ECANCELED;
    if (!waker)
        withdraw(claim);
    else if (!ramie_bell_has_rung(&claim->bell) && ramie_bell_listen(&claim->bell, waker))
        return RAMIE_PENDING;

    if (claim->timed)
        ramie_timer_stop(&timing_of(claim)->timer);
    if (!waker)
        return abandon(claim, -ECANCELED);
    claim->pending = false;
    /* A lone case that has taken effect leaves nothing to disarm, and often nothing to collect. */
    ramie_case *winner = claim->waiter.winner;
    if (claim->wait.count == 1 && winner && winner->result != RAMIE_PENDING &&
        !winner->kind->collect)
        return 0;
    int index = ramie_wait_finish(&claim->wait);
    return index == RAMIE_PENDING ? start(claim, waker) : index;
}

/* ---- The futures that are one wait ---- */

/* Starts a wait on a case whose attempt has just failed, without attempting it again. */
static int start_after_miss(ramie_claim *claim, ramie_case *c, ramie_waker *waker)
{
    /* Relaxed: arming publishes it. */
    ramie_store(&claim->bell.listener, ramie_waker_reference(waker), relaxed);
    c->waiter = &claim->waiter;
    ramie_waiter_open(&claim->waiter, 0);
    if (ramie_likely(!c->kind->arm(c))) {
        claim->wait.armed = 1;
        claim->pending = true;
        return RAMIE_PENDING;
    }
    /* Nothing is filed, so nobody else can have claimed it. */
    ramie_waiter_claim(&claim->waiter, RAMIE_RETRY);
    ramie_waker_release(waker);
    return start(claim, waker);
}

/* Polls the slot's claim, which it makes first, and frees it at its end. */
RAMIE_INLINE int poll_own_claim(ramie_future_slot *slot, ramie_waker *waker, ramie_case *c,
                                ramie_time deadline)
{
    bool first = !slot->claim;
    if (first) {
        if (!waker)
            return -ECANCELED;
        slot->claim = ramie_claim_new(c, c ? 1 : 0, deadline);
        if (!slot->claim)
            return -ENOMEM;
    }
    int index = first && c && c->kind ? start_after_miss(slot->claim, c, waker)
                                      : ramie_claim_poll(slot->claim, waker);
    if (index != RAMIE_PENDING)
        ramie_claim_free(slot->claim);
    return index;
}

int ramie_future_poll_case(ramie_future *future, ramie_waker *waker)
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    ramie_case *c = &slot->as.wait;
    int result = RAMIE_PENDING;
    if (waker && !slot->claim && c->kind) {
        if (ramie_poll_gives_way(waker))
            return RAMIE_PENDING;
        ramie_note_call(ramie_this_thread());
        if (ramie_likely(!c->kind->seems_idle) || !ramie_poll_is_a_tasks() ||
            !c->kind->seems_idle(c))
            result = c->kind->attempt(c);
    }
    if (result == RAMIE_PENDING) {
        result = poll_own_claim(slot, waker, c, RAMIE_FOREVER);
        if (result == 0)
            result = c->result;
    }
    if (result != RAMIE_PENDING && c->kind && c->kind->forget)
        c->kind->forget(c);
    return result;
}

ramie_future *ramie_future_case_of(ramie_future_slot *slot, const ramie_case_kind *kind,
                                   void *object, void *data, int detail)
{
    ramie_case *c = &slot->as.wait;
    *c = (ramie_case){.kind = kind, .object = object, .data = data, .detail = detail};
    slot->claim = NULL;
    int status = kind && kind->keep ? kind->keep(c) : 0;
    slot->future =
        (ramie_future){.poll = ramie_future_poll_case, .result = status, .ended = status < 0};
    return &slot->future;
}

int ramie_future_poll_sleep(ramie_future *future, ramie_waker *waker)
{
    ramie_future_slot *slot = (ramie_future_slot *)future;
    if (waker && !slot->claim && ramie_poll_gives_way(waker))
        return RAMIE_PENDING;
    int status = poll_own_claim(slot, waker, NULL, slot->as.time);
    return status == -ETIMEDOUT ? 0 : status;
}

ramie_future *ramie_future_sleep_until(ramie_future_slot *slot, ramie_time time)
{
    slot->future = (ramie_future){.poll = ramie_future_poll_sleep};
    slot->claim = NULL;
    slot->as.time = time;
    return &slot->future;
}
