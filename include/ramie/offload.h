/* Running blocking functions on a pool of plain threads, while the caller's fiber is parked. */
#ifndef RAMIE_OFFLOAD_H
#define RAMIE_OFFLOAD_H

#include <ramie/time.h>

RAMIE_BEGIN_DECLS

#define RAMIE_DEFAULT_OFFLOAD_THREADS 128

/* Runs fn(arg) on the pool, stores what it returned if `result` is not NULL, and returns 0. The
 * deadline and cancellation count only while the call is queued: once begun it is awaited, so `arg`
 * may point into the caller's stack. After an error (-ETIMEDOUT, always with RAMIE_NOWAIT;
 * -ECANCELED; -EAGAIN if the pool can get no thread at all) it has not run and will not. */
RAMIE_API int ramie_offload(void *(*fn)(void *), void *arg, void **result, ramie_time deadline);

/* The same, but the deadline and cancellation also end the wait for a call that has begun, which
 * then runs on. After any error `arg` belongs to discard(), which is called once: on the pool with
 * the call's result when it has returned, or at once with NULL if it never began. */
RAMIE_API int ramie_offload_or_abandon(void *(*fn)(void *), void *arg, void **result,
                                       void (*discard)(void *arg, void *result),
                                       ramie_time deadline);

/* Sets the most calls that run at a time; more are queued, oldest first. Zero means the default.
 * Threads start on demand, with the process's original CPU mask, and end after two idle seconds.
 * ramie_stop() waits for all calls, abandoned ones too. */
RAMIE_API void ramie_offload_limit(unsigned threads);

RAMIE_END_DECLS

#endif
