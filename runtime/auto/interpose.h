/* What every interposed function does first: decide whether its caller may park, and if not, hand
 * the call to the definition that it hides.
 *
 * Invariant: a call that parks returns on the thread where it began, so the addresses of errno and
 * of thread-local variables that its caller has cached stay right. So do this library's. */
#pragma once

#include "sched/fiber.h"

#define RAMIE_INTERPOSED __attribute__((visibility("default")))

typedef struct ramie_auto_hidden {
    alignas(16) _Atomic(void *) function;
    const char *name;
} ramie_auto_hidden;

RAMIE_COLD void *ramie_auto_find(ramie_auto_hidden *hidden);

/* The next definition of `name`, normally libc's. All are looked up when the library is loaded;
 * only a call that comes earlier, from another constructor, does so itself. Relaxed: it is code. */
#define RAMIE_NEXT(name)                                                                           \
    ({                                                                                             \
        static ramie_auto_hidden hidden __attribute__((section("ramie_hidden"))) = {NULL, #name};  \
        void *function = ramie_load(&hidden.function, relaxed);                                    \
        (typeof(&(name)))(ramie_likely(function) ? function : ramie_auto_find(&hidden));           \
    })

/* The fiber that a signal handler on this thread has interrupted. */
RAMIE_HIDDEN extern thread_local ramie_fiber *ramie_auto_interrupted
    __attribute__((tls_model("initial-exec")));

/* Only a fiber's own target has a `locked` form: not a plain thread's, a task's, or that of the
 * fiber that goes on in the child of a fork. */
RAMIE_INLINE bool ramie_auto_parks(void)
{
    const ramie_thread *thread = ramie_this_thread();
    const ramie_fiber *self = thread->fiber;
    return self && self->waiter.target->locked && !thread->locks &&
           !(self->extra && self->extra->blocking) && self != ramie_auto_interrupted;
}

/* Turns a count or a negative errno value into libc's form. Success leaves errno as it was. */
#define ramie_auto_result(expression)                                                              \
    ({                                                                                             \
        int *errno_at = ramie_this_thread()->errno_at, errno_before = *errno_at;                   \
        long outcome = (expression);                                                               \
        *errno_at = outcome < 0 ? (int)-outcome : errno_before;                                    \
        outcome < 0 ? -1 : outcome;                                                                \
    })
