/* Counting and signalling between fibers, threads and tasks.
 *
 * Each object needs no destruction, must not move while in use and, but for the barrier, is ready
 * when zeroed. Waits return 0, -ETIMEDOUT or -ECANCELED, and see all that was written before the
 * call that ended them. The last waiter may free the object before that call has returned. */
#ifndef RAMIE_SYNC_H
#define RAMIE_SYNC_H

#include <ramie/select.h>

RAMIE_BEGIN_DECLS

/* ---- Semaphore ---- */

/* A stock of permits, none when zeroed. Waiters are served in order, so a large request holds up
 * the small ones behind it and is not starved by them. */
typedef struct ramie_semaphore {
    uint64_t opaque[4];
} ramie_semaphore;

RAMIE_API void ramie_semaphore_init(ramie_semaphore *semaphore, uint32_t permits);

/* Takes all of `permits` or none. */
RAMIE_API int ramie_semaphore_acquire(ramie_semaphore *semaphore, uint32_t permits,
                                      ramie_time deadline);

/* Anyone may add permits. Returns -EOVERFLOW, and adds none, if the stock would pass UINT32_MAX. */
RAMIE_API int ramie_semaphore_release(ramie_semaphore *semaphore, uint32_t permits);

RAMIE_API uint32_t ramie_semaphore_available(ramie_semaphore *semaphore);

RAMIE_API ramie_case ramie_case_acquire(ramie_semaphore *semaphore, uint32_t permits);

/* ---- Wait group ---- */

/* A count of unfinished work. It can be used again once it has reached zero. */
typedef struct ramie_wait_group {
    uint64_t opaque[4];
} ramie_wait_group;

RAMIE_API void ramie_wait_group_add(ramie_wait_group *group, uint32_t count);

/* Takes one off the count; aborts if it is zero. */
RAMIE_API void ramie_wait_group_done(ramie_wait_group *group);

/* Waits until the count is zero. */
RAMIE_API int ramie_wait_group_wait(ramie_wait_group *group, ramie_time deadline);

RAMIE_API ramie_case ramie_case_wait_group(ramie_wait_group *group);

/* ---- Event ---- */

/* A flag, clear when zeroed. */
typedef struct ramie_event {
    uint64_t opaque[4];
} ramie_event;

/* Ends every wait, even if a reset follows at once, and lets later ones pass until a reset. */
RAMIE_API void ramie_event_set(ramie_event *event);
RAMIE_API void ramie_event_reset(ramie_event *event);
RAMIE_API bool ramie_event_is_set(ramie_event *event);
RAMIE_API int ramie_event_wait(ramie_event *event, ramie_time deadline);

RAMIE_API ramie_case ramie_case_event(ramie_event *event);

/* ---- Barrier ---- */

/* A meeting point for a fixed number of parties, round after round. */
typedef struct ramie_barrier {
    uint64_t opaque[4];
} ramie_barrier;

/* Returns -EINVAL if `parties` is 0. Using a barrier that has no parties aborts. */
RAMIE_API int ramie_barrier_init(ramie_barrier *barrier, uint32_t parties);

/* Arrives, and waits for the rest of the round. Returns 1 to the last to arrive and 0 to the
 * others. After -ETIMEDOUT or -ECANCELED the caller no longer counts as arrived. */
RAMIE_API int ramie_barrier_wait(ramie_barrier *barrier, ramie_time deadline);

/* Arrives for good, without waiting. Returns a case that is ready once this round is complete. */
RAMIE_API ramie_case ramie_barrier_arrive(ramie_barrier *barrier);

RAMIE_END_DECLS

#endif
