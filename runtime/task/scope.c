/* Scopes.
 *
 * Invariant: `running` counts the children from their admission to their `ended` hook, and a scope
 * is closed only at zero. A scope is marked cancelled once; whoever marks it holds a reference and
 * cancels its children, under no lock and without recursion, however deep the tree is.
 *
 * Lock order: a fiber's `scopes_lock`, then a scope's `lock`. */
#include "sched/wait.h"

#include <ramie/scope.h>

typedef struct child {
    struct child *next, **link; /* in `children`; `link` is NULL once it is out */
    ramie_fiber *fiber;
    ramie_scope *scope;
    int (*fn)(void *);
    void (*discard)(void *);
    void *arg;
    int result;
    bool batched;
} child;

/* An opener that spawns many children cuts their records from batches, which last as long as the
 * scope. So that a small or long-lived scope keeps little, the first and the latest get none. */
enum {
    FIRST_BATCHED = 8,
    BATCH_SIZE = 32,
    MOST_BATCHED = 64 * BATCH_SIZE
};

typedef struct batch {
    child all[BATCH_SIZE];
    struct batch *older;
} batch;

struct ramie_scope {
    ramie_spinlock lock; /* protects the fields down to `watchers` */
    int cause;           /* of the cancellation, or 0 */
    bool interrupted;    /* the cancellation met or refused a child */
    size_t running;
    child *children;           /* those not yet cancelled */
    child *unstarted;          /* those that got no stack, and have an argument to discard */
    ramie_case_queue spawners; /* waiting for a turn */
    ramie_case_queue watchers; /* waiting for `running` to be zero */

    size_t max_running;
    ramie_fiber *owner;        /* retained; NULL if it was shielded */
    ramie_scope *next, **link; /* among the owner's, under its `scopes_lock` */
    ramie_scope *next_marked;  /* the marker's */
    batch *batches;            /* the owner's, as is the next */
    unsigned owner_spawns;
    bool timed;
    ramie_waiter waiter; /* of the deadline; its references are the scope's */
    ramie_timer timer;
};

/* ---- Cancellation ---- */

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

static void unlink_child(child *member)
{
    if (!member->link)
        return;
    *member->link = member->next;
    if (member->next)
        member->next->link = member->link;
    member->link = NULL;
}

/* Refuses one spawner or cancels one child. False if none is left. */
static bool interrupt_one(ramie_scope *scope, ramie_scope **marked)
{
    ramie_fiber *fiber = NULL;
    ramie_spin_lock(&scope->lock);
    ramie_case *spawner = ramie_case_queue_claim(&scope->spawners);
    if (!spawner && scope->children) {
        fiber = ramie_fiber_retain(scope->children->fiber);
        unlink_child(scope->children);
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

static void cancel_because(ramie_scope *scope, int cause)
{
    ramie_scope *marked = NULL;
    mark(scope, cause, &marked);
    spread(marked);
}

void ramie_scope_cancel(ramie_scope *scope)
{
    cancel_because(scope, -ECANCELED);
}

static void cancel_scopes_of(ramie_fiber *fiber)
{
    ramie_scope *marked = NULL;
    mark_scopes_of(fiber, &marked);
    spread(marked);
}

static void expire(ramie_waiter *waiter)
{
    cancel_because(ramie_container_of(waiter, ramie_scope, waiter), -ETIMEDOUT);
    ramie_waiter_release(waiter);
}

static void destroy(ramie_waiter *waiter)
{
    ramie_scope *scope = ramie_container_of(waiter, ramie_scope, waiter);
    for (batch *newest; (newest = scope->batches);) {
        scope->batches = newest->older;
        ramie_free(newest, sizeof *newest);
    }
    ramie_free(scope, sizeof *scope);
}

static const ramie_target deadline_target = {.wake = expire, .destroy = destroy};

/* ---- Children ---- */

/* Returns NULL when memory runs out. */
static child *new_child(ramie_scope *scope, bool *batched)
{
    *batched = ramie_this_thread()->fiber == scope->owner && scope->owner &&
               scope->owner_spawns < FIRST_BATCHED + MOST_BATCHED;
    if (*batched && scope->owner_spawns < FIRST_BATCHED) {
        scope->owner_spawns++;
        *batched = false;
    }
    if (!*batched)
        return ramie_alloc(sizeof(child));
    unsigned index = (scope->owner_spawns - FIRST_BATCHED) % BATCH_SIZE;
    if (!index) {
        batch *made = ramie_alloc(sizeof *made);
        if (!made)
            return NULL;
        made->older = scope->batches;
        scope->batches = made;
    }
    scope->owner_spawns++;
    return &scope->batches->all[index];
}

static void free_child(child *member)
{
    if (!member->batched)
        ramie_free(member, sizeof *member);
}

/* Under the lock: what a spawn would get now. */
static int admission(const ramie_scope *scope)
{
    if (scope->cause)
        return -ECANCELED;
    return scope->running < scope->max_running ? 0 : RAMIE_PENDING;
}

static void admit(ramie_scope *scope, child *member)
{
    scope->running++;
    member->link = &scope->children;
    member->next = scope->children;
    if (member->next)
        member->next->link = &member->next;
    scope->children = member;
}

static int attempt_turn(ramie_case *c)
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
    child *member = argument;
    member->result = member->fn(member->arg);
    return NULL;
}

static void child_ended(ramie_fiber *fiber, int status)
{
    child *member = fiber->extra->supervisor;
    ramie_scope *scope = member->scope;
    if (status || member->result)
        cancel_because(scope, status ? status : member->result);

    /* A discard may wait, so it is left to the closer. A batch may go as soon as the lock is free.
     */
    bool awaits_discard = status && member->discard;
    bool frees = !awaits_discard && !member->batched;
    ramie_case_queue woken = {0};
    ramie_spin_lock(&scope->lock);
    unlink_child(member);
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

    if (frees)
        ramie_free(member, sizeof *member);
    while ((c = woken.first)) {
        ramie_case_queue_remove(&woken, c);
        ramie_case_complete(c, 0);
    }
}

static int supervise(child *member, ramie_time deadline)
{
    ramie_fiber_extra *extra = ramie_fiber_extend(member->fiber);
    if (!extra)
        return -ENOMEM;
    extra->supervisor = member;
    extra->ended = child_ended;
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
    bool batched;
    child *member = new_child(scope, &batched);
    if (!member)
        return -ENOMEM;
    *member = (child){.scope = scope, .fn = fn, .discard = discard, .arg = arg, .batched = batched};

    int status = ramie_fiber_create(&member->fiber, run_child, member, options);
    if (status == 0) {
        status = supervise(member, deadline);
        if (status == 0) {
            ramie_fiber_launch(member->fiber, true);
            return 0;
        }
        ramie_fiber_discard(member->fiber);
    }
    free_child(member);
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

/* ---- Opening and closing ---- */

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
    return extra && extra->ended == child_ended && ((child *)extra->supervisor)->scope == scope;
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

static void attach(ramie_scope *scope, ramie_fiber *self)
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

static void detach(ramie_scope *scope)
{
    ramie_fiber_extra *extra = scope->owner->extra;
    ramie_spin_lock(&extra->scopes_lock);
    *scope->link = scope->next;
    if (scope->next)
        scope->next->link = scope->link;
    ramie_spin_unlock(&extra->scopes_lock);
    ramie_fiber_release(scope->owner);
}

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
    ramie_scope_options chosen = options ? *options : (ramie_scope_options){0};
    if (!opened)
        return -EINVAL;
    if (ramie_fiber_is_stackless(ramie_self()))
        return -EDEADLK;
    ramie_fiber *self = ramie_current();
    ramie_scope *scope = self && ramie_fiber_extend(self) ? ramie_alloc(sizeof *scope) : NULL;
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
        attach(scope, self);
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

    for (child *member; (member = scope->unstarted);) {
        scope->unstarted = member->next;
        member->discard(member->arg);
        free_child(member);
    }
    if (scope->owner)
        detach(scope);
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
