/* Opening and closing a scope, and its deadline. */
#include "task/scope.h"

static void expire(ramie_waiter *waiter)
{
    ramie_scope_cancel_because(ramie_container_of(waiter, ramie_scope, waiter), -ETIMEDOUT);
    ramie_waiter_release(waiter);
}

static void destroy(ramie_waiter *waiter)
{
    ramie_scope *scope = ramie_container_of(waiter, ramie_scope, waiter);
    ramie_pool_free(scope, sizeof *scope);
}

static const ramie_target deadline_target = {.wake = expire, .destroy = destroy};

static int start_timer(ramie_scope *scope, ramie_time deadline)
{
    if (deadline <= ramie_now()) {
        scope->cause = -ETIMEDOUT;
        return 0;
    }
    /* The timer's reference goes to whoever claims the waiter. */
    ramie_waiter_retain(&scope->waiter);
    ramie_waiter_open(&scope->waiter, 0);
    scope->timed = true;
    return ramie_timer_start(&scope->timer, &scope->waiter, deadline);
}

int ramie_scope_open(ramie_scope **opened, const ramie_scope_options *options)
{
    ramie_scope_options chosen = options ? *options : (ramie_scope_options){};
    if (!opened)
        return -EINVAL;
    if (ramie_fiber_is_stackless(ramie_self()))
        return -EDEADLK;
    ramie_fiber *self = ramie_current();
    ramie_scope *scope = self && ramie_fiber_extend(self) ? ramie_pool_alloc(sizeof *scope) : NULL;
    if (!scope)
        return -ENOMEM;
    *scope = (ramie_scope){.max_running = chosen.max_running ? chosen.max_running : SIZE_MAX};
    ramie_waiter_init(&scope->waiter, &deadline_target);

    if (chosen.deadline && chosen.deadline != RAMIE_FOREVER) {
        int status = start_timer(scope, chosen.deadline);
        if (status < 0) {
            destroy(&scope->waiter);
            return status;
        }
    }
    if (!self->shields)
        ramie_scope_attach(scope, self);
    *opened = scope;
    return 0;
}

int ramie_scope_close(ramie_scope *scope)
{
    int status = ramie_scope_wait(scope, RAMIE_FOREVER);
    if (status == -EINVAL)
        return status;
    if (status == -EDEADLK)
        ramie_panic("a scope was closed by its own child");
    if (status == -ECANCELED) {
        ramie_case empty = ramie_case_scope(scope);
        ramie_scope_cancel(scope);
        ramie_wait_case(&empty, RAMIE_FOREVER, 0);
    }

    for (ramie_child *member; (member = scope->unstarted);) {
        scope->unstarted = member->next;
        member->discard(member->arg);
        ramie_pool_free(member, sizeof *member);
    }
    if (scope->owner)
        ramie_scope_detach(scope);
    if (scope->timed) {
        if (ramie_waiter_claim(&scope->waiter, RAMIE_CANCELLED))
            ramie_waiter_unreference(&scope->waiter);
        ramie_timer_stop(&scope->timer);
    }
    ramie_spin_lock(&scope->lock);
    status = scope->interrupted ? scope->cause : 0;
    ramie_spin_unlock(&scope->lock);
    ramie_waiter_release(&scope->waiter);
    return status;
}
