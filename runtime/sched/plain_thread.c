/* Waiting on a thread that is not Ramie's. Its waiter's `signal` is a futex:
 *
 *   QUIET -> BLOCKED          the thread
 *   QUIET, BLOCKED -> WOKEN   the waker
 *   WOKEN -> QUIET            the thread
 *
 * A fiber that holds a pthread lock waits so too, and the stamp of locked.h counts as QUIET.
 */
#include "sched/join.h"
#include "sched/locked.h"
#include "sched/wait.h"
#include "sys/futex.h"

enum {
    QUIET,
    BLOCKED,
    WOKEN
};

/* About as long as a running worker takes to answer; a futex takes several times that. */
enum {
    SPINS = 128
};

static void wake(ramie_waiter *waiter)
{
    /* Release: pairs with each acquire in block(). */
    if (ramie_exchange(&waiter->signal, WOKEN, release) == BLOCKED)
        ramie_futex_wake(&waiter->signal);
}

void ramie_locked_wake(ramie_waiter *waiter)
{
    /* Acquire: pairs with ramie_locked_enter(), which stamps first. */
    const ramie_target *target = __atomic_load_n(&waiter->target, __ATOMIC_ACQUIRE);
    if (ramie_load(&waiter->signal, relaxed) == ramie_locked_stamp(waiter))
        (target->unlocked ? target->unlocked : target)->wake(waiter);
    else
        wake(waiter);
}

void ramie_thread_block(ramie_waiter *waiter, ramie_time deadline)
{
    for (unsigned spins = 0; spins < SPINS && ramie_load(&waiter->signal, relaxed) != WOKEN;
         spins++)
        ramie_relax();
    int saved_errno = errno;
    /* With no worker running, nobody keeps the rough time. */
    ramie_wait *wait = ramie_fiber_of(waiter)->wait;
    if (ramie_load(&waiter->signal, relaxed) != WOKEN)
        wait->since = ramie_clock();
    uint32_t signal = ramie_load(&waiter->signal, acquire);
    if (signal != WOKEN && ramie_cas(&waiter->signal, &signal, BLOCKED, acquire)) {
        while (ramie_load(&waiter->signal, acquire) != WOKEN) {
            if (ramie_futex_wait(&waiter->signal, BLOCKED, deadline))
                continue;
            if (ramie_waiter_claim(waiter, RAMIE_EXPIRED))
                break;
            deadline = RAMIE_FOREVER;
        }
    }
    ramie_store(&waiter->signal, QUIET, relaxed);
    errno = saved_errno;
}

void ramie_thread_yield(ramie_waiter *)
{
    (void)ramie_syscall(sched_yield, 0);
}

const ramie_target ramie_target_thread = {.wake = wake,
                                          .block = ramie_thread_block,
                                          .yield = ramie_thread_yield,
                                          .destroy = ramie_fiber_destroy};

/* For threads that find no memory, since a lock must still be able to wait. A record is for life,
 * so the first few get one that is as good as any. The last resort cannot be retained. */
static alignas(RAMIE_CACHE_LINE) ramie_fiber standby[32];
static _Atomic bool standby_taken[RAMIE_COUNT_OF(standby)];
static thread_local ramie_fiber reserve;

static ramie_fiber *take_standby(void)
{
    /* Acquire: pairs with ramie_thread_return_standby(). */
    for (size_t i = 0; i < RAMIE_COUNT_OF(standby); i++)
        if (!ramie_exchange(&standby_taken[i], true, acquire))
            return &standby[i];
    return NULL;
}

bool ramie_thread_return_standby(ramie_fiber *record)
{
    size_t index = ((uintptr_t)record - (uintptr_t)standby) / sizeof *record;
    if (index < RAMIE_COUNT_OF(standby))
        ramie_store(&standby_taken[index], false, release);
    return index < RAMIE_COUNT_OF(standby);
}

static pthread_key_t exit_key;

typedef struct enrolment {
    LIST_ENTRY(enrolment) link;
    const ramie_fiber *record;
    pid_t id;
} enrolment;

static thread_local enrolment own;
static LIST_HEAD(, enrolment) roll;
static ramie_spinlock roll_lock;

static void enrol(const ramie_fiber *record)
{
    own = (enrolment){.record = record, .id = gettid()};
    ramie_spin_lock(&roll_lock);
    LIST_INSERT_HEAD(&roll, &own, link);
    ramie_spin_unlock(&roll_lock);
}

void ramie_threads_visit(void (*visit)(const ramie_fiber *record, pid_t id, void *context),
                         void *context)
{
    ramie_spin_lock(&roll_lock);
    for (enrolment *each = LIST_FIRST(&roll); each; each = LIST_NEXT(each, link))
        visit(each->record, each->id, context);
    ramie_spin_unlock(&roll_lock);
}

static void after_fork(void)
{
    roll_lock = (ramie_spinlock){};
    LIST_INIT(&roll);
    if (own.record)
        enrol(own.record);
}

static void thread_exits(void *record)
{
    ramie_fiber *self = record;
    if (self->extra && self->extra->drop_locals)
        self->extra->drop_locals(self);
    ramie_this_thread()->fiber = NULL;
    ramie_spin_lock(&roll_lock);
    LIST_REMOVE(&own, link);
    ramie_spin_unlock(&roll_lock);
    own.record = NULL;
    if (self == &reserve)
        ramie_fiber_retract(self);
    else
        ramie_fiber_release(self);
}

static void make_exit_key(void)
{
    if (pthread_key_create(&exit_key, thread_exits))
        ramie_panic("the process has no thread-specific key left");
    pthread_atfork(NULL, NULL, after_fork);
}

ramie_fiber *ramie_thread_adopt(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    ramie_thread *thread = ramie_this_thread();
    ramie_thread_prepare(thread);
    ramie_fiber *allocated = ramie_alloc_lines(sizeof *allocated);
    if (!allocated)
        allocated = take_standby();
    ramie_fiber *self = allocated ? allocated : &reserve;
    *self =
        (ramie_fiber){.waiter = {.target = &ramie_target_thread, .references = allocated != NULL},
                      .end = RAMIE_DETACHED};
    /* Only a thread that will be seen to exit may be on the roll. */
    if (pthread_setspecific(exit_key, self))
        ramie_panic("no memory for a thread-specific value");
    enrol(self);
    return thread->fiber = self;
}
