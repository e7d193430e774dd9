/* Fibers: functions with a stack of their own, which the workers run side by side. */
#ifndef RAMIE_FIBER_H
#define RAMIE_FIBER_H

#include <ramie/select.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_fiber ramie_fiber;

#define RAMIE_MAX_NAME 63

/* A zero field means its default. */
typedef struct ramie_spawn_options {
    /* Shown in messages. It is copied, and cut at RAMIE_MAX_NAME bytes. */
    const char *name;
    /* Rounded up to a power of two, and to RAMIE_MIN_STACK_SIZE. Default: the runtime's. */
    size_t stack_size;
    /* Run only on the spawner's thread or, if that is a plain thread, on the first worker to run
     * it. Thread-local variables are then safe to use, but it waits while that thread is stuck. */
    bool stay_on_thread;
    /* Under libramie-auto, its calls to libc block the thread as usual; see ramie/auto.h. */
    bool blocking;
    /* Run on the workers though the spawner's thread has a scheduler, unless that is isolated. */
    bool on_workers;
} ramie_spawn_options;

/* Queues fn(arg) as a new fiber; the caller goes on. Join or detach `*fiber` exactly once; with
 * `fiber` NULL it is detached from the start. `options` may be NULL. Returns -EINVAL, -ENOMEM
 * (also while no stack is to be had), or an error of ramie_start(). */
RAMIE_API int ramie_spawn(ramie_fiber **fiber, void *(*fn)(void *), void *arg);
RAMIE_API int ramie_spawn_with(ramie_fiber **fiber, void *(*fn)(void *), void *arg,
                               const ramie_spawn_options *options);

/* Waits for the fiber's end, stores what it returned if `result` is not NULL, and frees the handle.
 * Returns 0, or -ENOMEM if the fiber got no stack and never ran; both free the handle. It stays
 * valid after -ETIMEDOUT, -ECANCELED, -EDEADLK (the caller itself) and -EINVAL (the fiber is
 * detached, or someone else is joining it). */
RAMIE_API int ramie_join(ramie_fiber *fiber, void **result, ramie_time deadline);

/* ramie_join() as a case of select. */
RAMIE_API ramie_case ramie_case_join(ramie_fiber *fiber, void **result);

/* For clean-up code: cancels the fiber and joins it, even if the caller is cancelled too. */
RAMIE_API int ramie_cancel_and_join(ramie_fiber *fiber, void **result);

/* Gives up the handle; the fiber runs on. Returns the errors of ramie_join() that need no wait. */
RAMIE_API int ramie_detach(ramie_fiber *fiber);

/* From now on the fiber's waits return -ECANCELED. It still runs, so that it can clean up. */
RAMIE_API void ramie_cancel(ramie_fiber *fiber);

/* Whether the caller's waits would return -ECANCELED; for loops that compute without waiting. */
RAMIE_API bool ramie_cancelled(void);

/* Between these two the caller's waits ignore cancellation, which stays pending. They nest. */
RAMIE_API void ramie_shield_begin(void);
RAMIE_API void ramie_shield_end(void);

/* Gives other fibers a turn, and goes behind those of this worker that have yielded or been woken.
 */
RAMIE_API void ramie_yield(void);

/* Whether the caller is a fiber, and not a plain thread or a stackless task. */
RAMIE_API bool ramie_in_fiber(void);

/* The caller's handle, borrowed. A plain thread has one too, which can be unparked and cancelled
 * but not joined. NULL in a stackless task, and on a plain thread that found no memory for it. */
RAMIE_API ramie_fiber *ramie_current(void);

/* The name given at spawn, or "". It lasts as long as the handle. */
RAMIE_API const char *ramie_fiber_name(const ramie_fiber *fiber);

/* A retained handle may be cancelled and unparked until it is released, also after the fiber has
 * ended and been joined. Retain it whenever either call could race with that. */
RAMIE_API ramie_fiber *ramie_fiber_retain(ramie_fiber *fiber);
RAMIE_API void ramie_fiber_release(ramie_fiber *fiber);

/* Each fiber has at most one permit. Unpark grants it; park waits for it and uses it up, so an
 * unpark that comes first is not lost. Park returns 0, -ETIMEDOUT or -ECANCELED, and sees all
 * that the unparker wrote. */
RAMIE_API int ramie_park(ramie_time deadline);
RAMIE_API void ramie_unpark(ramie_fiber *fiber);

RAMIE_END_DECLS

#endif
