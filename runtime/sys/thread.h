/* What the runtime keeps for each thread. */
#pragma once

#include "sys/machine.h"
#include "sys/pace.h"

/* The Itanium C++ ABI's __cxa_eh_globals. */
typedef struct ramie_exceptions {
    void *caught;
    unsigned uncaught;
} ramie_exceptions;

typedef struct ramie_thread {
    struct ramie_fiber *fiber;   /* what runs now; NULL until a plain thread first needs one */
    struct ramie_worker *worker; /* NULL on a plain thread */
    struct ramie_host *host;     /* the scheduler that a plain thread has installed, if any */
    uint32_t locks;              /* pthread locks held; see sched/locked.h */
    /* State that libc and C++ keep by thread, and that a switch carries along with the fiber. */
    int *errno_at;
    ramie_exceptions *exceptions;
    struct ramie_pools *pools; /* see pool.h */
    uint64_t random;
    ramie_pace pace;
    struct ramie_participant *participant; /* in the tuple spaces' epochs, or NULL */
    bool has_resumed;                      /* a coroutine, and so is watched for overflows */
    bool pools_closed;                     /* it is ending */
    /* See ramie_thread_intercept(). */
    void (*intercept)(struct ramie_thread *thread);
    ramie_exceptions *own_exceptions;
} ramie_thread;

RAMIE_SHARED extern thread_local ramie_thread ramie_thread_local
    __attribute__((tls_model("initial-exec")));

/* The result is stale after anything that may switch. Compilers assume that the address of a
 * thread-local variable never changes, so this is the only way to reach the one above. */
RAMIE_INLINE ramie_thread *ramie_this_thread(void)
{
    return ramie_machine_thread();
}

RAMIE_INLINE void ramie_note_call(ramie_thread *thread)
{
    ramie_pace_add(&thread->pace.calls, 1);
}

RAMIE_INLINE void ramie_note_collision(void)
{
    ramie_pace_add(&ramie_this_thread()->pace.collisions, 1);
}

/* Comes before a thread's first switch or random number. */
void ramie_thread_prepare(ramie_thread *thread);

/* Has `intercept` run before the thread's next switch; it must end the interception. Switches do
 * not pay to ask: meanwhile the thread seems to hold a C++ exception, so they take their slow path.
 */
RAMIE_INLINE void ramie_thread_intercept(ramie_thread *thread, void (*intercept)(ramie_thread *))
{
    static ramie_exceptions always_one = {.uncaught = 1};
    thread->intercept = intercept;
    thread->own_exceptions = thread->exceptions;
    thread->exceptions = &always_one;
}

RAMIE_INLINE void ramie_thread_end_intercept(ramie_thread *thread)
{
    thread->intercept = NULL;
    thread->exceptions = thread->own_exceptions;
}

/* Runs the interception now, if there is one. */
RAMIE_INLINE void ramie_thread_settle(ramie_thread *thread)
{
    if (ramie_unlikely(thread->intercept))
        thread->intercept(thread);
}

/* A number below `bound` (xorshift64, by Marsaglia). */
RAMIE_INLINE uint32_t ramie_random_below(ramie_thread *thread, uint32_t bound)
{
    uint64_t state = thread->random;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    thread->random = state;
    return (uint32_t)(((state >> 32) * bound) >> 32);
}
