/* Cancellation, from a fiber to its scopes and from a scope to its children. */
#include "task/scope.h"

/* Records the first cause, and then adds the scope to `marked`. */
static void mark(ramie_scope *scope, int cause, ramie_scope **marked)
{
    ramie_spin_lock(&scope->lock);
    if (!scope->cause) {
        scope->cause = cause;
        scope->interrupted = scope->running;
        ramie_waiter_retain(&scope->waiter);
        scope->next_marked = *marked;
        *marked = scope;
    }
    ramie_spin_unlock(&scope->lock);
}

static void mark_scopes_of(ramie_fiber *fiber, ramie_scope **marked)
{
    ramie_fiber_extra *extra = fiber->extra;
    ramie_spin_lock(&extra->scopes_lock);
    for (ramie_scope *scope = extra->scopes; scope; scope = scope->next)
        mark(scope, -ECANCELED, marked);
    ramie_spin_unlock(&extra->scopes_lock);
}

/* Refuses one spawner or cancels one child. False if none is left. */
static bool interrupt_one(ramie_scope *scope, ramie_scope **marked)
{
    ramie_fiber *fiber = NULL;
    ramie_spin_lock(&scope->lock);
    ramie_case *spawner = ramie_case_queue_claim(&scope->spawners);
    if (!spawner && scope->children) {
        fiber = ramie_fiber_retain(scope->children->fiber);
        ramie_child_unlink(scope->children);
    }
    ramie_spin_unlock(&scope->lock);

    if (spawner)
        ramie_case_complete(spawner, -ECANCELED);
    if (fiber) {
        /* First, so that ramie_cancel() finds nothing to recurse into. */
        mark_scopes_of(fiber, marked);
        ramie_cancel(fiber);
        ramie_fiber_release(fiber);
    }
    return spawner || fiber;
}

static void spread(ramie_scope *marked)
{
    while (marked) {
        ramie_scope *scope = marked;
        marked = scope->next_marked;
        while (interrupt_one(scope, &marked))
            continue;
        ramie_waiter_release(&scope->waiter);
    }
}

void ramie_scope_cancel_because(ramie_scope *scope, int cause)
{
    ramie_scope *marked = NULL;
    mark(scope, cause, &marked);
    spread(marked);
}

void ramie_scope_cancel(ramie_scope *scope)
{
    ramie_scope_cancel_because(scope, -ECANCELED);
}

static void cancel_scopes_of(ramie_fiber *fiber)
{
    ramie_scope *marked = NULL;
    mark_scopes_of(fiber, &marked);
    spread(marked);
}

void ramie_scope_attach(ramie_scope *scope, ramie_fiber *self)
{
    ramie_fiber_extra *extra = self->extra;
    scope->owner = ramie_fiber_retain(self);
    ramie_spin_lock(&extra->scopes_lock);
    scope->link = &extra->scopes;
    scope->next = extra->scopes;
    if (scope->next)
        scope->next->link = &scope->next;
    extra->scopes = scope;
    ramie_spin_unlock(&extra->scopes_lock);

    /* Sequentially consistent: ramie_cancel() sets `cancelled` and then reads `has_scopes`, so one
     * of the two sees the other. The store also publishes the hook. */
    if (!ramie_load(&self->has_scopes, relaxed)) {
        extra->cancel_scopes = cancel_scopes_of;
        ramie_store(&self->has_scopes, true, seq_cst);
    }
    if (ramie_load(&self->cancelled, seq_cst))
        ramie_scope_cancel(scope);
}

void ramie_scope_detach(ramie_scope *scope)
{
    ramie_fiber_extra *extra = scope->owner->extra;
    ramie_spin_lock(&extra->scopes_lock);
    *scope->link = scope->next;
    if (scope->next)
        scope->next->link = scope->link;
    ramie_spin_unlock(&extra->scopes_lock);
    ramie_fiber_release(scope->owner);
}
