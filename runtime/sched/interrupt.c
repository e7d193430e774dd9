/* Ending a wait from outside its cases: cancellation and unparking.
 *
 * Both set a flag and then look at the waiter's word, while the fiber opens its word and then looks
 * at the flag. All four steps are sequentially consistent or fenced, so one side sees the other. */
#include "sched/wait.h"

static void interrupt(ramie_fiber *fiber, uintptr_t allowed_by, uintptr_t outcome)
{
    ramie_waiter *waiter = &fiber->waiter;
    uintptr_t ticket = ramie_load(&waiter->word, seq_cst);
    if (ticket & RAMIE_WAIT_OPEN && ticket & allowed_by &&
        ramie_waiter_claim_ticket(waiter, ticket, outcome))
        ramie_waiter_wake(waiter);
}

void ramie_cancel(ramie_fiber *fiber)
{
    ramie_store(&fiber->cancelled, true, seq_cst);
    /* Sequentially consistent: a fiber that opens a scope sets this, then reads `cancelled`. */
    if (ramie_load(&fiber->has_scopes, seq_cst))
        fiber->extra->cancel_scopes(fiber);
    interrupt(fiber, RAMIE_WAIT_CANCELLABLE, RAMIE_CANCELLED);
}

bool ramie_cancelled(void)
{
    return ramie_fiber_cancelled(ramie_self());
}

void ramie_shield_begin(void)
{
    if (!++ramie_self()->shields)
        ramie_panic("shields are nested more than %d deep", UINT8_MAX);
}

void ramie_shield_end(void)
{
    if (!ramie_self()->shields--)
        ramie_panic("ramie_shield_end() without ramie_shield_begin()");
}

void ramie_unpark(ramie_fiber *fiber)
{
    /* An exchange, so that a park that uses one permit for two unparks acquires from both. */
    ramie_exchange(&fiber->permit, true, seq_cst);
    interrupt(fiber, RAMIE_WAIT_UNPARKABLE, RAMIE_RETRY);
}

static int use_permit(ramie_case *c)
{
    ramie_fiber *self = c->object;
    return ramie_load(&self->permit, relaxed) && ramie_exchange(&self->permit, false, acquire)
               ? 0
               : RAMIE_PENDING;
}

static int await_permit(ramie_case *c)
{
    ramie_fiber *self = c->object;
    ramie_fence();
    return ramie_load(&self->permit, relaxed) ? RAMIE_PENDING : 0;
}

static void nothing_filed(ramie_case *)
{
}

int ramie_park(ramie_time deadline)
{
    static const ramie_case_kind kind = {
        .name = "park", .attempt = use_permit, .arm = await_permit, .disarm = nothing_filed};
    ramie_case c = {.kind = &kind, .object = ramie_self()};
    return ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE | RAMIE_WAIT_UNPARKABLE);
}
