/* A scope's children: admitting them, their ends, and waiting for those. */
#include "task/scope.h"

/* Under the lock: what a spawn would get now. */
static int admission(const ramie_scope *scope)
{
    if (scope->cause)
        return -ECANCELED;
    return scope->running < scope->max_running ? 0 : RAMIE_PENDING;
}

static void admit(ramie_scope *scope, ramie_child *member)
{
    scope->running++;
    member->link = &scope->children;
    member->next = scope->children;
    if (member->next)
        member->next->link = &member->next;
    scope->children = member;
}

static inline int attempt_turn(ramie_case *c)
{
    ramie_scope *scope = c->object;
    ramie_spin_lock(&scope->lock);
    int status = admission(scope);
    if (status == 0)
        admit(scope, c->data);
    else if (status == -ECANCELED)
        scope->interrupted = true;
    ramie_spin_unlock(&scope->lock);
    return status;
}

/* A case with a child as its data waits for a turn, and one with none for the scope to empty. */
static ramie_case_queue *queue_of(const ramie_case *c)
{
    ramie_scope *scope = c->object;
    return c->data ? &scope->spawners : &scope->watchers;
}

static int arm(ramie_case *c)
{
    ramie_scope *scope = c->object;
    ramie_spin_lock(&scope->lock);
    bool waits = c->data ? admission(scope) == RAMIE_PENDING : scope->running > 0;
    if (waits)
        ramie_case_queue_push(queue_of(c), c);
    ramie_spin_unlock(&scope->lock);
    return waits ? 0 : RAMIE_PENDING;
}

static void disarm(ramie_case *c)
{
    ramie_scope *scope = c->object;
    ramie_spin_lock(&scope->lock);
    ramie_case_queue_remove(queue_of(c), c);
    ramie_spin_unlock(&scope->lock);
}

static const ramie_case_kind turn_kind = {
    .name = "scope spawn", .attempt = attempt_turn, .arm = arm, .disarm = disarm};

static void *run_child(void *argument)
{
    ramie_child *member = argument;
    member->result = member->fn(member->arg);
    return NULL;
}

static void child_ended(ramie_fiber *fiber, int status)
{
    ramie_child *member = fiber->extra->supervisor;
    ramie_scope *scope = member->scope;
    if (status || member->result)
        ramie_scope_cancel_because(scope, status ? status : member->result);

    /* A discard may wait, so it is left to the closer. */
    bool awaits_discard = status && member->discard;
    ramie_case_queue woken = {};
    ramie_spin_lock(&scope->lock);
    ramie_child_unlink(member);
    if (awaits_discard) {
        member->next = scope->unstarted;
        scope->unstarted = member;
    }
    scope->running--;
    ramie_case *c = scope->cause ? NULL : ramie_case_queue_claim(&scope->spawners);
    if (c) {
        admit(scope, c->data);
        ramie_case_queue_push(&woken, c);
    }
    while (!scope->running && (c = ramie_case_queue_claim(&scope->watchers)))
        ramie_case_queue_push(&woken, c);
    ramie_spin_unlock(&scope->lock);

    if (!awaits_discard)
        ramie_pool_free(member, sizeof *member);
    while ((c = woken.first)) {
        ramie_case_queue_remove(&woken, c);
        ramie_case_complete(c, 0);
    }
}

static int await_turn(ramie_child *member, ramie_time deadline)
{
    ramie_case turn = {.kind = &turn_kind, .object = member->scope, .data = member};
    int status = attempt_turn(&turn);
    return status == RAMIE_PENDING ? ramie_wait_case(&turn, deadline, RAMIE_WAIT_CANCELLABLE)
                                   : status;
}

int ramie_scope_spawn_owning(ramie_scope *scope, int (*fn)(void *), void *arg,
                             void (*discard)(void *), const ramie_spawn_options *options,
                             ramie_time deadline)
{
    if (!scope || !fn)
        return -EINVAL;
    ramie_child *member = ramie_pool_alloc(sizeof *member);
    if (!member)
        return -ENOMEM;
    *member = (ramie_child){.scope = scope, .fn = fn, .discard = discard, .arg = arg};

    int status =
        ramie_fiber_create_supervised(&member->fiber, run_child, member, child_ended, options);
    if (status == 0) {
        status = await_turn(member, deadline);
        if (status == 0) {
            ramie_fiber_launch(member->fiber, true);
            return 0;
        }
        ramie_fiber_discard(member->fiber);
    }
    ramie_pool_free(member, sizeof *member);
    return status;
}

int ramie_scope_spawn_with(ramie_scope *scope, int (*fn)(void *), void *arg,
                           const ramie_spawn_options *options, ramie_time deadline)
{
    return ramie_scope_spawn_owning(scope, fn, arg, NULL, options, deadline);
}

int ramie_scope_spawn(ramie_scope *scope, int (*fn)(void *), void *arg)
{
    return ramie_scope_spawn_owning(scope, fn, arg, NULL, NULL, RAMIE_FOREVER);
}

static int attempt_empty(ramie_case *c)
{
    ramie_scope *scope = c->object;
    ramie_spin_lock(&scope->lock);
    bool empty = !scope->running;
    ramie_spin_unlock(&scope->lock);
    return empty ? 0 : RAMIE_PENDING;
}

static const ramie_case_kind empty_kind = {
    .name = "scope", .attempt = attempt_empty, .arm = arm, .disarm = disarm};

ramie_case ramie_case_scope(ramie_scope *scope)
{
    return (ramie_case){.kind = scope ? &empty_kind : NULL, .object = scope};
}

static bool caller_is_child(const ramie_scope *scope)
{
    const ramie_fiber_extra *extra = ramie_self()->extra;
    return extra && extra->ended == child_ended &&
           ((ramie_child *)extra->supervisor)->scope == scope;
}

int ramie_scope_wait(ramie_scope *scope, ramie_time deadline)
{
    if (!scope)
        return -EINVAL;
    if (caller_is_child(scope))
        return -EDEADLK;
    ramie_case empty = ramie_case_scope(scope);
    return ramie_wait_case(&empty, deadline, RAMIE_WAIT_CANCELLABLE);
}
