/* The steps of a wait: attempt, open, arm, block, disarm, collect.
 *
 * A case takes effect only in its attempt, when nothing is armed, or through the one claim of the
 * waiter. That is why exactly one does, and none in a wait that times out or is cancelled. */
#include "sched/wait.h"

static bool took_effect(ramie_case *c)
{
    int result = c->kind ? c->kind->attempt(c) : RAMIE_PENDING;
    if (result != RAMIE_PENDING)
        c->result = result;
    return result != RAMIE_PENDING;
}

/* Attempts the cases in an order that is shuffled as it goes (Fisher and Yates). A random starting
 * point alone would favour a ready case that follows idle ones. The order is kept in `result`. */
static int attempt_shuffled(ramie_case *cases, uint32_t count)
{
    ramie_thread *thread = ramie_this_thread();
    if (ramie_unlikely(!thread->random))
        ramie_thread_prepare(thread);
    for (uint32_t i = 0; i < count; i++)
        cases[i].result = (int)i;
    for (uint32_t left = count; left; left--) {
        uint32_t drawn = ramie_random_below(thread, left);
        int index = cases[drawn].result;
        cases[drawn].result = cases[left - 1].result;
        if (took_effect(&cases[index]))
            return index;
    }
    return RAMIE_PENDING;
}

static int attempt(ramie_wait *wait)
{
    if (wait->count <= 1)
        return wait->count && took_effect(wait->cases) ? 0 : RAMIE_PENDING;
    uint32_t first = wait->first;
    wait->first = 0;
    if (first && took_effect(&wait->cases[first - 1]))
        return (int)first - 1;
    return attempt_shuffled(wait->cases, wait->count);
}

/* Returns 0, or what the case at `armed` answered instead. */
static int arm(ramie_wait *wait)
{
    for (wait->armed = 0; wait->armed < wait->count; wait->armed++) {
        ramie_case *c = &wait->cases[wait->armed];
        c->waiter = wait->waiter;
        int refusal = c->kind ? c->kind->arm(c) : 0;
        if (refusal)
            return refusal;
    }
    return 0;
}

static void disarm_losers(const ramie_wait *wait)
{
    for (uint32_t i = 0; i < wait->armed; i++) {
        ramie_case *c = &wait->cases[i];
        if (c->kind && c != wait->waiter->winner)
            c->kind->disarm(c);
    }
}

static int start(ramie_wait *wait, ramie_time deadline, unsigned flags)
{
    for (;;) {
        int index = attempt(wait);
        if (index != RAMIE_PENDING)
            return index;
        if (deadline <= RAMIE_NOWAIT)
            return -ETIMEDOUT;
        ramie_waiter_open(wait->waiter, flags);
        int refusal = arm(wait);
        if (!refusal || !ramie_waiter_claim(wait->waiter, RAMIE_RETRY))
            return RAMIE_PENDING;
        disarm_losers(wait);
        if (refusal != RAMIE_PENDING) {
            wait->cases[wait->armed].result = refusal;
            return (int)wait->armed;
        }
    }
}

int ramie_wait_start(ramie_wait *wait, ramie_time deadline)
{
    return start(wait, deadline, 0);
}

static int without_winner(ramie_waiter *waiter)
{
    /* Relaxed: the wake, or the owner's own claim, has ordered it. */
    switch (ramie_load(&waiter->word, relaxed)) {
    case RAMIE_EXPIRED:
        return -ETIMEDOUT;
    case RAMIE_CANCELLED:
        return -ECANCELED;
    default:
        return RAMIE_PENDING;
    }
}

int ramie_wait_finish(ramie_wait *wait)
{
    disarm_losers(wait);
    ramie_case *winner = wait->waiter->winner;
    if (!winner)
        return without_winner(wait->waiter);
    uint32_t index = (uint32_t)(winner - wait->cases);
    if (winner->result != RAMIE_PENDING && winner->kind->collect)
        winner->result = winner->kind->collect(winner);
    if (winner->result != RAMIE_PENDING)
        return (int)index;
    wait->first = index + 1;
    return RAMIE_PENDING;
}

int ramie_wait_lost(ramie_case *c)
{
    c->kind->disarm(c);
    return without_winner(c->waiter);
}

int ramie_wait_cases(ramie_case *cases, uint32_t count, ramie_time deadline, unsigned flags)
{
    ramie_fiber *self = ramie_self();
    if (flags & RAMIE_WAIT_CANCELLABLE && ramie_wait_enter(self, deadline))
        return -ECANCELED;
    if (self->shields)
        flags &= ~(unsigned)RAMIE_WAIT_CANCELLABLE;
    ramie_wait wait = {.waiter = &self->waiter, .cases = cases, .count = count};
    int index;
    while ((index = start(&wait, deadline, flags)) == RAMIE_PENDING) {
        ramie_wait_block(self, &wait, deadline, false);
        if ((index = ramie_wait_finish(&wait)) != RAMIE_PENDING)
            break;
        /* A case may hint for ever, as a future that wakes itself does. */
        bool cancelled = flags & RAMIE_WAIT_CANCELLABLE && ramie_fiber_cancelled(self);
        if (ramie_unlikely(cancelled || (deadline != RAMIE_FOREVER && deadline <= ramie_now()))) {
            index = start(&wait, RAMIE_NOWAIT, flags);
            return index < 0 && cancelled ? -ECANCELED : index;
        }
    }
    return index;
}

int ramie_wait_case(ramie_case *c, ramie_time deadline, unsigned flags)
{
    int index = ramie_wait_cases(c, 1, deadline, flags);
    return index < 0 ? index : c->result;
}

int ramie_select(ramie_case *cases, size_t count, ramie_time deadline)
{
    if (count > RAMIE_MAX_CASES || (count && !cases))
        return -EINVAL;
    return ramie_wait_cases(cases, (uint32_t)count, deadline, RAMIE_WAIT_CANCELLABLE);
}
