/* A fiber's record. Plain threads and each worker's own stack have one too, so that every wait
 * finds a waiter, a cancellation flag and a permit in the same place. */
#pragma once

#include "sched/job.h"
#include "sched/waiter.h"
#include "sys/context.h"
#include "sys/spinlock.h"

#include <ramie/fiber.h>

#include <sys/queue.h>
#include <sys/types.h>

/* A fiber's part in a host's scheduler; see hosted.c. */
typedef struct ramie_hosting {
    struct ramie_host *host; /* NULL on the workers */
    ramie_fiber *fiber;
    TAILQ_ENTRY(ramie_fiber_extra) link;
    uint64_t number; /* in the order of spawning, from 1 */
    _Atomic uint32_t handshake;
    uint32_t locks; /* its thread's count, while it is switched out */
} ramie_hosting;

/* What few fibers need. It is made by ramie_fiber_extend() and freed with the fiber. */
typedef struct ramie_fiber_extra {
    char name[RAMIE_MAX_NAME + 1];
    /* Fiber-local storage. `drop_locals` runs on the fiber or thread as it ends, and may wait. */
    void *locals;
    void (*drop_locals)(ramie_fiber *fiber);
    /* Whoever supervises the fiber, such as a scope. `ended` runs after `drop_locals` with 0, or on
     * a worker's stack with -ENOMEM if the fiber got no stack. It must not wait. */
    void *supervisor;
    void (*ended)(ramie_fiber *fiber, int status);
    /* The scopes that it has open. ramie_cancel() calls `cancel_scopes` once `has_scopes` is set.
     */
    ramie_spinlock scopes_lock;
    struct ramie_scope *scopes;
    void (*cancel_scopes)(ramie_fiber *fiber);
    /* Above zero, libramie-auto leaves its calls alone. */
    uint32_t blocking;
    ramie_hosting hosting;
} ramie_fiber_extra;

/* Only the fiber itself writes a field, once it is launched, unless the field is atomic. */
struct ramie_fiber {
    ramie_job job;
    ramie_context context;
    void *(*fn)(void *);   /* NULL for a plain thread and for a worker's own stack */
    void *value;           /* the argument, then the result */
    ramie_stack *stack;    /* NULL until it first runs */
    _Atomic uintptr_t end; /* see join.h */
    union {
        uint64_t traits; /* all of these, for a spawn to set at once */
        struct {
            uint16_t home;   /* for ramie_target_bound: the worker's index */
            uint8_t shields; /* depth of ramie_shield_begin() */
            _Atomic bool cancelled;
            _Atomic bool permit;
            _Atomic bool has_scopes;    /* it has ever opened one */
            _Atomic uint8_t birthplace; /* see join.h */
            union {
                uint8_t needs; /* both of these, to compare at once */
                struct {
                    uint8_t stack_order : 7;
                    bool wants_home : 1; /* bind it to the worker that first runs it */
                };
            };
        };
    };

    /* A spawn writes none of this second cache line: a cached record has it ready. */
    ramie_waiter waiter;     /* its references are those of the fiber */
    struct ramie_wait *wait; /* what it is parked on */
    ramie_fiber_extra *extra;
    /* The innermost coroutine that it is running. The overflow handler reads `stack` from it. */
    struct ramie_nested {
        ramie_stack *stack;
    } *nested;
};

static_assert(RAMIE_SANITIZED || sizeof(ramie_fiber) == 2 * RAMIE_CACHE_LINE,
              "a record is two lines");

/* Fibers that any worker may run, fibers bound to one, and plain threads. */
RAMIE_HIDDEN extern const ramie_target ramie_target_fiber, ramie_target_bound, ramie_target_thread;

/* A worker's root, or whatever stands in for a record during a future's poll. It cannot block. */
RAMIE_HIDDEN extern const ramie_target ramie_target_root;

RAMIE_INLINE bool ramie_fiber_is_stackless(const ramie_fiber *fiber)
{
    return fiber->waiter.target == &ramie_target_root;
}

/* Each stackless record but a worker's root begins one of these. */
typedef struct ramie_stand_in {
    ramie_fiber record;
    uint64_t budget; /* waits that a poll may begin before it must give way */
} ramie_stand_in;

enum {
    RAMIE_STAND_IN_BUDGET = 1024
};

RAMIE_INLINE ramie_fiber *ramie_fiber_of(ramie_waiter *waiter)
{
    return ramie_container_of(waiter, ramie_fiber, waiter);
}

/* Makes the record of the calling plain thread. It cannot fail. */
RAMIE_COLD ramie_fiber *ramie_thread_adopt(void);

/* Takes back a record that was lent when memory had run out. False if it is not one. */
bool ramie_thread_return_standby(ramie_fiber *record);

/* Calls `visit` with the record and id of each plain thread that has one. None ends meanwhile, so
 * `visit` must be quick. */
void ramie_threads_visit(void (*visit)(const ramie_fiber *record, pid_t id, void *context),
                         void *context);

/* The caller's record: a fiber's, a plain thread's or, in a stackless job, the worker's `root`. */
RAMIE_INLINE ramie_fiber *ramie_self(void)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    return ramie_likely(self) ? self : ramie_thread_adopt();
}

RAMIE_INLINE bool ramie_fiber_cancelled(ramie_fiber *self)
{
    /* Acquire: pairs with ramie_cancel(), so that the fiber sees why it was cancelled. */
    return ramie_load(&self->cancelled, acquire) && !self->shields;
}

/* ramie_spawn_with() in two steps, between which the caller may extend, retain or cancel the fiber.
 * A created fiber must be launched. Unless `detached`, it must also be joined or detached. */
int ramie_fiber_create(ramie_fiber **created, void *(*fn)(void *), void *arg,
                       const ramie_spawn_options *options);
/* The same for fn(supervisor), with those two fields of its `extra` set. */
int ramie_fiber_create_supervised(ramie_fiber **created, void *(*fn)(void *), void *supervisor,
                                  void (*ended)(ramie_fiber *fiber, int status),
                                  const ramie_spawn_options *options);
void ramie_fiber_launch(ramie_fiber *fiber, bool detached);
/* Launches it detached, and queued as a woken fiber is: for one that carries on with older work. */
void ramie_fiber_launch_woken(ramie_fiber *fiber);
/* Frees a created fiber in place of launching it. */
void ramie_fiber_discard(ramie_fiber *fiber);

/* The fiber's extra fields, zeroed at first; NULL when memory runs out. */
ramie_fiber_extra *ramie_fiber_extend(ramie_fiber *fiber);
/* Frees them, if it has any. */
void ramie_fiber_retract(ramie_fiber *fiber);

/* Keeps the calling fiber on its thread until it unbinds. Returns false, and needs no unbinding, if
 * it cannot move anyway. */
RAMIE_SHARED bool ramie_fiber_bind(ramie_fiber *self);
RAMIE_SHARED void ramie_fiber_unbind(ramie_fiber *self);

/* The rare parts of a fiber's end, on the fiber. They may wait, and so change threads. */
RAMIE_COLD void ramie_fiber_wind_up(ramie_fiber *self);

/* The `destroy` of every target that is a ramie_fiber. */
void ramie_fiber_destroy(ramie_waiter *waiter);
