/* Scopes: groups of fibers that end together. Closing one waits for all of its children, whatever
 * happens, so they may use the stack of whoever closes it. */
#ifndef RAMIE_SCOPE_H
#define RAMIE_SCOPE_H

#include <ramie/fiber.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_scope ramie_scope;

/* A zero field means none. */
typedef struct ramie_scope_options {
    /* The scope is cancelled at this time. */
    ramie_time deadline;
    /* Most children at once. A further spawn waits for its turn. */
    size_t max_running;
} ramie_scope_options;

/* Opens a scope, which must be closed exactly once. Cancelling the caller cancels the scope too,
 * unless the caller is shielded now. `options` may be NULL. Returns -EINVAL, -ENOMEM, -EDEADLK in a
 * future's poll, or an error of ramie_start(). */
RAMIE_API int ramie_scope_open(ramie_scope **scope, const ramie_scope_options *options);

/* Starts fn(arg) as a child. A child that returns anything but 0 has failed, which cancels the
 * scope. Anyone may spawn until the close begins, and children may until they end.
 *
 * `fn` never runs after an error: -ECANCELED (the scope is cancelled, or the caller was while it
 * waited for its turn), -ETIMEDOUT (no turn by `deadline`), or an error of ramie_spawn(). Nor does
 * it run if its fiber later gets no stack, which counts as a failure with -ENOMEM. */
RAMIE_API int ramie_scope_spawn(ramie_scope *scope, int (*fn)(void *), void *arg);
RAMIE_API int ramie_scope_spawn_with(ramie_scope *scope, int (*fn)(void *), void *arg,
                                     const ramie_spawn_options *options, ramie_time deadline);

/* The same, for an `fn` that frees `arg`. If the spawn succeeds and the fiber later gets no stack,
 * ramie_scope_close() calls discard(arg) in its place. */
RAMIE_API int ramie_scope_spawn_owning(ramie_scope *scope, int (*fn)(void *), void *arg,
                                       void (*discard)(void *), const ramie_spawn_options *options,
                                       ramie_time deadline);

/* Cancels every child, and with them their scopes and so on down, and refuses new children. */
RAMIE_API void ramie_scope_cancel(ramie_scope *scope);

/* Waits until the scope has no children, and leaves it open. Returns 0, -ETIMEDOUT or -ECANCELED,
 * or -EDEADLK in one of those children. */
RAMIE_API int ramie_scope_wait(ramie_scope *scope, ramie_time deadline);
RAMIE_API ramie_case ramie_case_scope(ramie_scope *scope);

/* Waits for every child, also when the caller is cancelled, and frees the scope. Returns whichever
 * came first: a child's failure, -ETIMEDOUT for the deadline, or -ECANCELED. Returns 0 if none did,
 * or if it came too late to interrupt or refuse a child. A child that calls it aborts. */
RAMIE_API int ramie_scope_close(ramie_scope *scope);

RAMIE_END_DECLS

#endif
