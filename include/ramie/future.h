/* Futures: computations with no stack, which advance each time they are polled.
 *
 * A future lives in memory that its maker provides. It may be copied until its first poll, and from
 * then on stays where it is. Its memory may be reused once it has ended, by finishing or by being
 * dropped. One caller at a time polls or drops it. */
#ifndef RAMIE_FUTURE_H
#define RAMIE_FUTURE_H

#include <ramie/select.h>

RAMIE_BEGIN_DECLS

/* ---- Wakers ---- */

/* Asks for another poll. The one that a poll is given is borrowed: clone it to keep it, and release
 * each clone. Any thread may wake it any number of times, also during a poll or after the future's
 * end. The next poll sees all that was written before the wake. All three accept NULL. */
typedef struct ramie_waker ramie_waker;

RAMIE_API ramie_waker *ramie_waker_clone(ramie_waker *waker);
RAMIE_API void ramie_waker_wake(ramie_waker *waker);
RAMIE_API void ramie_waker_release(ramie_waker *waker);

/* ---- Futures ---- */

/* The first member of a future's own struct. Set `poll` and zero the rest. */
typedef struct ramie_future {
    /* Returns the result, or RAMIE_PENDING after arranging for `waker` to be woken. The waker may
     * differ from poll to poll, and only the latest counts. A wait that would block here aborts.
     *
     * A NULL waker means that the future is being dropped, perhaps before any other poll. It must
     * let go of all that it holds, and return its result if it has taken effect, else -ECANCELED.
     */
    int (*poll)(struct ramie_future *future, ramie_waker *waker);
    int result; /* once `ended` */
    bool ended;
    uint16_t step; /* the future's own */
} ramie_future;

/* Polls a future from another's poll, with the waker that it was given; NULL drops it. A future
 * that has ended is not called again, and gives its result again. */
RAMIE_API int ramie_future_poll(ramie_future *future, ramie_waker *waker);

/* Ends a future now. Returns its result if it has already taken effect, else -ECANCELED. */
RAMIE_API int ramie_future_drop(ramie_future *future);

/* Polls a future on the calling fiber or thread until it ends, and returns its result. At the
 * deadline or on cancellation it drops the future, and returns -ETIMEDOUT or -ECANCELED unless the
 * drop gave a result. Without memory to wait it does the same, with -ENOMEM. */
RAMIE_API int ramie_await(ramie_future *future, ramie_time deadline);

/* A future's end as a case of select, whose result is the future's. If select chooses another case,
 * the future keeps its progress: wait for it again, or drop it. */
RAMIE_API ramie_case ramie_case_future(ramie_future *future);

/* ---- Ready-made futures ---- */

/* Room for one of the futures below. Each function fills the slot and returns `&slot->future`. The
 * futures that it is given must last until it has ended, and have all ended by then. */
typedef struct ramie_future_slot {
    ramie_future future;

    /* The rest is private. */
    struct ramie_claim *claim;
    union {
        ramie_case wait;
        ramie_time time;
        struct {
            ramie_future *const *futures;
            size_t count, ended;
            struct ramie_roster *roster;
            ramie_future *only;
            ramie_time deadline;
        } group;
        struct {
            ramie_future *current;
            ramie_future *(*next)(int result, void *arg);
            void *arg;
        } chain;
    } as;
} ramie_future_slot;

/* Any case of select, such as ramie_case_join(). Its result is the case's, or -ENOMEM. The future
 * takes over a case that holds a copy of a pattern, and frees that as it ends. What else the case
 * points to must last until then. */
static inline ramie_future *ramie_future_case(ramie_future_slot *slot, ramie_case wait);

/* Gives 0 once `time` has come, and never earlier. */
RAMIE_API ramie_future *ramie_future_sleep_until(ramie_future_slot *slot, ramie_time time);

/* Gives 0 after letting others run. */
RAMIE_API ramie_future *ramie_future_yield(ramie_future_slot *slot);

/* Runs `first`, and then the future that next(its result, arg) returns, and gives that one's
 * result; or the first's, if it returns NULL. `next` is called exactly once, also in a drop. */
RAMIE_API ramie_future *ramie_future_then(ramie_future_slot *slot, ramie_future *first,
                                          ramie_future *(*next)(int result, void *arg), void *arg);

/* Runs the futures side by side until all have ended, and gives 0, or else the first negative
 * result in the array's order. Each keeps its own in `result`. */
RAMIE_API ramie_future *ramie_future_all(ramie_future_slot *slot, ramie_future *const *futures,
                                         size_t count);

/* Runs the futures until one ends, drops the others, and gives the index of that one; -EINVAL for
 * none or more than RAMIE_MAX_CASES. Of the cases and sleeps among them at most one takes effect,
 * as in select. Any other future may have ended as well: a loser whose `result` is not -ECANCELED
 * has. */
RAMIE_API ramie_future *ramie_future_race(ramie_future_slot *slot, ramie_future *const *futures,
                                          size_t count);

/* Gives the result of `future`, or drops it at the deadline and gives -ETIMEDOUT unless the drop
 * gave a result. */
RAMIE_API ramie_future *ramie_future_timeout(ramie_future_slot *slot, ramie_future *future,
                                             ramie_time deadline);

/* ---- Promises ---- */

/* A future that someone else completes, such as a callback on any thread. It has two owners: the
 * producer completes it exactly once, and the consumer frees it exactly once, in either order. */
typedef struct ramie_promise ramie_promise;

/* Returns 0, -EINVAL or -ENOMEM. */
RAMIE_API int ramie_promise_new(ramie_promise **promise);

/* The consumer's side. The value is NULL until the future has ended with the producer's result.
 * Freeing drops the future first, and accepts NULL. */
RAMIE_API ramie_future *ramie_promise_future(ramie_promise *promise);
RAMIE_API void *ramie_promise_value(const ramie_promise *promise);
RAMIE_API void ramie_promise_free(ramie_promise *promise);

/* The producer's side. Returns 0, or -EPIPE if the future was dropped, and `value` is then still
 * the producer's. A second call returns -EALREADY if the consumer has not yet freed the promise.
 * A `result` of RAMIE_PENDING aborts. */
RAMIE_API int ramie_promise_complete(ramie_promise *promise, int result, void *value);

/* ---- Futures of several steps ----
 *
 *     struct nap { ramie_steps steps; ramie_future_slot slot; int round; };
 *
 *     static int poll_nap(ramie_future *future, ramie_waker *waker)
 *     {
 *         struct nap *nap = (struct nap *)future;
 *         int status = 0;
 *         RAMIE_STEPS(future, waker) {
 *             for (nap->round = 0; nap->round < 3 && status == 0; nap->round++)
 *                 RAMIE_AWAIT(status, ramie_future_sleep_until(&nap->slot, ramie_after(1000)));
 *         }
 *         return status;
 *     }
 *
 * Each poll goes on at the RAMIE_AWAIT where the last one stopped. Local variables do not last
 * across one, and one cannot stand inside a switch statement. In a drop the block runs to its end
 * as a cancelled fiber does: each RAMIE_AWAIT drops its future and stores what that gives. */

/* The first member of such a future's struct, in place of a ramie_future. */
typedef struct ramie_steps {
    ramie_future future;
    ramie_future *awaited; /* private */
} ramie_steps;

#define RAMIE_STEPS(future_, waker_)                                                               \
    ramie_steps *const ramie_steps_self = (ramie_steps *)(future_);                                \
    ramie_waker *const ramie_steps_waker = (waker_);                                               \
    int ramie_steps_result;                                                                        \
    switch (ramie_steps_self->future.step)                                                         \
    default:                                                                                       \
        if (ramie_steps_self->future.step)                                                         \
            ramie_steps_lost();                                                                    \
        else

/* Evaluates `future_` once, runs it to its end, and stores its result in the int `result_`. */
#define RAMIE_AWAIT(result_, future_) RAMIE_AWAIT_AT(result_, future_, __COUNTER__ + 1)

/* Private to the two macros above. */
#define RAMIE_AWAIT_AT(result_, future_, step_)                                                    \
    do {                                                                                           \
        ramie_steps_self->awaited = (future_);                                                     \
        ramie_steps_self->future.step = (step_);                                                   \
        __attribute__((fallthrough));                                                              \
    case (step_):                                                                                  \
        ramie_steps_result = ramie_future_poll(ramie_steps_self->awaited, ramie_steps_waker);      \
        if (ramie_steps_result == RAMIE_PENDING)                                                   \
            return RAMIE_PENDING;                                                                  \
        (result_) = ramie_steps_result;                                                            \
    } while (0)
RAMIE_API __attribute__((noreturn)) void ramie_steps_lost(void);

/* Private. In registers, since a copy of a case that has just been made stalls on its stores. */
RAMIE_API ramie_future *ramie_future_case_of(ramie_future_slot *slot,
                                             const struct ramie_case_kind *kind, void *object,
                                             void *data, int detail);

static inline ramie_future *ramie_future_case(ramie_future_slot *slot, ramie_case wait)
{
    return ramie_future_case_of(slot, wait.kind, wait.object, wait.data, wait.detail);
}

RAMIE_END_DECLS

#endif
