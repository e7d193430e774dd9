/* Mutual exclusion. Unlike pthread's locks, these may be held across any wait.
 *
 * Each is ready when zeroed, needs no destruction, and must not move while in use. None starves a
 * waiter. A call with a deadline can be cancelled and, with RAMIE_NOWAIT, is a try; a call without
 * one ignores cancellation. */
#ifndef RAMIE_LOCK_H
#define RAMIE_LOCK_H

#include <ramie/select.h>

RAMIE_BEGIN_DECLS

/* ---- Mutex ---- */

typedef struct ramie_mutex {
    uint64_t opaque[3];
} ramie_mutex;

/* Aborts if the caller holds it already. */
RAMIE_API void ramie_mutex_lock(ramie_mutex *mutex);

/* Returns 0, -ETIMEDOUT, -ECANCELED, or -EDEADLK in place of waiting for the caller itself. */
RAMIE_API int ramie_mutex_lock_until(ramie_mutex *mutex, ramie_time deadline);

/* Whether it was free, and is now the caller's. */
RAMIE_API bool ramie_mutex_try_lock(ramie_mutex *mutex);

/* Aborts unless the caller holds it. A mutex that was locked through its case, or tried by a
 * stackless task, has no particular holder: anyone may unlock it. */
RAMIE_API void ramie_mutex_unlock(ramie_mutex *mutex);

RAMIE_API ramie_case ramie_case_lock(ramie_mutex *mutex);

/* ---- Read-write lock ---- */

/* Held by any number of readers or by one writer. A new reader queues behind a waiting writer, so a
 * reader that locks it again may deadlock. */
typedef struct ramie_rwlock {
    uint64_t opaque[7];
} ramie_rwlock;

RAMIE_API void ramie_rwlock_read_lock(ramie_rwlock *lock);
RAMIE_API void ramie_rwlock_write_lock(ramie_rwlock *lock);

/* Return 0, -ETIMEDOUT or -ECANCELED. */
RAMIE_API int ramie_rwlock_read_lock_until(ramie_rwlock *lock, ramie_time deadline);
RAMIE_API int ramie_rwlock_write_lock_until(ramie_rwlock *lock, ramie_time deadline);

/* Abort unless it is held in that way. */
RAMIE_API void ramie_rwlock_read_unlock(ramie_rwlock *lock);
RAMIE_API void ramie_rwlock_write_unlock(ramie_rwlock *lock);

RAMIE_API ramie_case ramie_case_read_lock(ramie_rwlock *lock);
RAMIE_API ramie_case ramie_case_write_lock(ramie_rwlock *lock);

/* ---- Condition variable ---- */

typedef struct ramie_cond {
    uint64_t opaque[4];
} ramie_cond;

/* Unlocks `mutex` and waits, as one step, and holds it again on any return. Returns 0 after a
 * signal or broadcast, and never without one; or -ETIMEDOUT or -ECANCELED, having used up no
 * signal. */
RAMIE_API int ramie_cond_wait(ramie_cond *cond, ramie_mutex *mutex, ramie_time deadline);

/* Wake the longest waiter, if there is one, or all. The caller need not hold the mutex. */
RAMIE_API void ramie_cond_signal(ramie_cond *cond);
RAMIE_API void ramie_cond_broadcast(ramie_cond *cond);

/* ---- Once ---- */

typedef struct ramie_once {
    uint64_t opaque[4];
} ramie_once;

/* Calls fn(arg), which may wait, unless an earlier call has succeeded; other callers wait for it
 * meanwhile. Returns 0, or fn's result if that is negative, and then the next caller tries. It
 * aborts if fn comes back to the same `once`. */
RAMIE_API int ramie_once_call(ramie_once *once, int (*fn)(void *), void *arg);

RAMIE_END_DECLS

#endif
