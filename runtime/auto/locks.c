/* Counts the locks that a thread holds. Were their holder to park, the next fiber on its thread
 * would either deadlock on one or, if it is recursive, walk in. sched/locked.h keeps the holder
 * from it. */
#include "auto/interpose.h"
#include "sched/locked.h"

#include <pthread.h>
#include <stdio.h>
#include <threads.h>

static_assert(thrd_success == 0, "C11's locks succeed as POSIX's do");

/* With EOWNERDEAD the caller has a robust mutex too. */
#define LOCK(name, parameters, ...)                                                                \
    RAMIE_INTERPOSED int name parameters                                                           \
    {                                                                                              \
        int error = RAMIE_NEXT(name)(__VA_ARGS__);                                                 \
        if (ramie_likely(!error) || error == EOWNERDEAD)                                           \
            ramie_locked_enter(ramie_this_thread());                                               \
        return error;                                                                              \
    }

#define UNLOCK(name, parameters, ...)                                                              \
    RAMIE_INTERPOSED int name parameters                                                           \
    {                                                                                              \
        int error = RAMIE_NEXT(name)(__VA_ARGS__);                                                 \
        if (ramie_likely(!error))                                                                  \
            ramie_locked_leave(ramie_this_thread());                                               \
        return error;                                                                              \
    }

typedef const struct timespec *until;

LOCK(pthread_mutex_lock, (pthread_mutex_t * mutex), mutex)
LOCK(pthread_mutex_trylock, (pthread_mutex_t * mutex), mutex)
LOCK(pthread_mutex_timedlock, (pthread_mutex_t * mutex, until abstime), mutex, abstime)
LOCK(pthread_mutex_clocklock, (pthread_mutex_t * mutex, clockid_t clockid, until abstime), mutex,
     clockid, abstime)
UNLOCK(pthread_mutex_unlock, (pthread_mutex_t * mutex), mutex)

#define RWLOCK(mode)                                                                               \
    LOCK(pthread_rwlock_##mode##lock, (pthread_rwlock_t * rwlock), rwlock)                         \
    LOCK(pthread_rwlock_try##mode##lock, (pthread_rwlock_t * rwlock), rwlock)                      \
    LOCK(pthread_rwlock_timed##mode##lock, (pthread_rwlock_t * rwlock, until abstime), rwlock,     \
         abstime)                                                                                  \
    LOCK(pthread_rwlock_clock##mode##lock,                                                         \
         (pthread_rwlock_t * rwlock, clockid_t clockid, until abstime), rwlock, clockid, abstime)

RWLOCK(rd)
RWLOCK(wr)
UNLOCK(pthread_rwlock_unlock, (pthread_rwlock_t * rwlock), rwlock)

LOCK(pthread_spin_lock, (pthread_spinlock_t * lock), lock)
LOCK(pthread_spin_trylock, (pthread_spinlock_t * lock), lock)
UNLOCK(pthread_spin_unlock, (pthread_spinlock_t * lock), lock)

LOCK(mtx_lock, (mtx_t * mutex), mutex)
LOCK(mtx_trylock, (mtx_t * mutex), mutex)
LOCK(mtx_timedlock, (mtx_t * mutex, until time_point), mutex, time_point)
UNLOCK(mtx_unlock, (mtx_t * mutex), mutex)

LOCK(ftrylockfile, (FILE * stream), stream)

RAMIE_INTERPOSED void flockfile(FILE *stream)
{
    RAMIE_NEXT(flockfile)(stream);
    ramie_locked_enter(ramie_this_thread());
}

RAMIE_INTERPOSED void funlockfile(FILE *stream)
{
    RAMIE_NEXT(funlockfile)(stream);
    ramie_locked_leave(ramie_this_thread());
}

static void leave(ramie_thread *const *thread)
{
    ramie_locked_leave(*thread);
}

/* The routine may throw, as under std::call_once, so the count is undone by a clean-up. */
RAMIE_INTERPOSED int pthread_once(pthread_once_t *once_control, void (*init_routine)(void))
{
    __attribute__((cleanup(leave))) ramie_thread *thread = ramie_this_thread();
    ramie_locked_enter(thread);
    return RAMIE_NEXT(pthread_once)(once_control, init_routine);
}

RAMIE_INTERPOSED void call_once(once_flag *flag, void (*func)(void))
{
    __attribute__((cleanup(leave))) ramie_thread *thread = ramie_this_thread();
    ramie_locked_enter(thread);
    RAMIE_NEXT(call_once)(flag, func);
}

/* The Itanium C++ ABI's lock around the initializer of a local static variable. */
RAMIE_INTERPOSED int __cxa_guard_acquire(int64_t *guard);
RAMIE_INTERPOSED void __cxa_guard_release(int64_t *guard);
RAMIE_INTERPOSED void __cxa_guard_abort(int64_t *guard);

int __cxa_guard_acquire(int64_t *guard)
{
    int initializes = RAMIE_NEXT(__cxa_guard_acquire)(guard);
    if (initializes)
        ramie_locked_enter(ramie_this_thread());
    return initializes;
}

void __cxa_guard_release(int64_t *guard)
{
    RAMIE_NEXT(__cxa_guard_release)(guard);
    ramie_locked_leave(ramie_this_thread());
}

void __cxa_guard_abort(int64_t *guard)
{
    RAMIE_NEXT(__cxa_guard_abort)(guard);
    ramie_locked_leave(ramie_this_thread());
}
