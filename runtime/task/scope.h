/* Scopes: scope.c opens and closes them, scope_children.c runs and awaits their children, and
 * scope_cancel.c spreads cancellation.
 *
 * Invariant: `running` counts the children from their admission to their `ended` hook, and a scope
 * is closed only at zero. A scope is marked cancelled once; whoever marks it holds a reference and
 * cancels its children, under no lock and without recursion, however deep the tree is.
 *
 * Lock order: a fiber's `scopes_lock`, then a scope's `lock`. */
#pragma once

#include "sched/wait.h"
#include "sys/pool.h"

#include <ramie/scope.h>

typedef struct ramie_child {
    struct ramie_child *next, **link; /* in `children`; `link` is NULL once it is out */
    ramie_fiber *fiber;
    ramie_scope *scope;
    int (*fn)(void *);
    void (*discard)(void *);
    void *arg;
    int result;
} ramie_child;

struct ramie_scope {
    ramie_spinlock lock; /* protects the fields down to `watchers` */
    int cause;           /* of the cancellation, or 0 */
    bool interrupted;    /* the cancellation met or refused a ramie_child */
    size_t running;
    ramie_child *children;     /* those not yet cancelled */
    ramie_child *unstarted;    /* those that got no stack, and have an argument to discard */
    ramie_case_queue spawners; /* waiting for a turn */
    ramie_case_queue watchers; /* waiting for `running` to be zero */

    size_t max_running;
    ramie_fiber *owner;        /* retained; NULL if it was shielded */
    ramie_scope *next, **link; /* among the owner's, under its `scopes_lock` */
    ramie_scope *next_marked;  /* the marker's */
    bool timed;
    ramie_waiter waiter; /* of the deadline; its references are the scope's */
    ramie_timer timer;
};

/* Under the lock. */
static inline void ramie_child_unlink(ramie_child *member)
{
    if (!member->link)
        return;
    *member->link = member->next;
    if (member->next)
        member->next->link = member->link;
    member->link = NULL;
}

void ramie_scope_cancel_because(ramie_scope *scope, int cause);

/* Between these two, cancelling `self` cancels the scope. */
void ramie_scope_attach(ramie_scope *scope, ramie_fiber *self);
void ramie_scope_detach(ramie_scope *scope);
