/* Coroutines: functions with a stack of their own, which run only while someone resumes them.
 *
 * A coroutine is part of the fiber or thread that resumes it: it shares that one's errno, locals
 * and cancellation, and when it waits, that one waits. It needs no runtime and starts none. Each
 * resume may come from a different fiber or thread. */
#ifndef RAMIE_CORO_H
#define RAMIE_CORO_H

#include <ramie/base.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_coro ramie_coro;

/* Makes a coroutine; fn starts at the first resume, whose value is its argument. `stack_size` is
 * rounded up to a power of two, and 0 means 256 KiB. Return -EINVAL or -ENOMEM. */
RAMIE_API int ramie_coro_new(ramie_coro **coro, void *(*fn)(void *));
RAMIE_API int ramie_coro_new_sized(ramie_coro **coro, void *(*fn)(void *), size_t stack_size);

/* Runs the coroutine, handing it `in`. Returns 1 if it yielded `*out`, or 0 if it returned `*out`;
 * `out` may be NULL. Returns -EBUSY if it is running, which includes waiting and resuming another,
 * and -ESRCH if it has finished. */
RAMIE_API int ramie_coro_resume(ramie_coro *coro, void *in, void **out);

/* Hands `out` to the resumer of the innermost coroutine, and returns the next resume's value. It
 * does not return if the coroutine is freed meanwhile. Aborts outside a coroutine. */
RAMIE_API void *ramie_coro_yield(void *out);

/* The same for code that has something to clean up. Returns 0 and stores the next resume's value,
 * unless `in` is NULL, or returns -ECANCELED if the coroutine is being freed and should return. */
RAMIE_API int ramie_coro_yield_checked(void *out, void **in);

/* Frees a coroutine; accepts NULL. Returns 0, or -EBUSY if it is running.
 *
 * A suspended one first runs to its end, and may wait on the way. ramie_coro_yield() gets there by
 * unwinding, as pthread_exit() does: C++ destructors run, and so do cleanup attributes in C that
 * was compiled with -fexceptions, if libgcc_s was loaded when libramie was. A catch (...) must
 * rethrow, and no frame may be noexcept. */
RAMIE_API int ramie_coro_free(ramie_coro *coro);

/* Whether its function has returned. */
RAMIE_API bool ramie_coro_finished(const ramie_coro *coro);

/* The innermost coroutine that the caller is running in, or NULL. */
RAMIE_API ramie_coro *ramie_coro_current(void);

RAMIE_END_DECLS

#endif
