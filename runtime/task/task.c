/* Tasks.
 *
 *   idle      -> SCHEDULED          a wake or a cancel, which queues the job
 *   SCHEDULED -> SCHEDULED | WOKEN  another wake; if the poll has begun, the job is queued again
 *   SCHEDULED -> idle               the worker, after a pending poll with no such wake
 *
 * Invariant: whoever sets SCHEDULED queues the job once. A task that has ended stays SCHEDULED, so
 * late wakes do nothing. Until then it holds a reference to itself, and the runtime. */
#include "sched/runtime.h"
#include "sched/wait.h"
#include "sys/pool.h"
#include "task/polling.h"
#include "task/waker.h"

#include <ramie/task.h>

#include <string.h>

enum {
    SCHEDULED = RAMIE_WAKER_OWN,
    CANCELLED = RAMIE_WAKER_OWN << 1,
    ENDED = RAMIE_WAKER_OWN << 2,
    AWAITED = RAMIE_WAKER_OWN << 3 /* it has had a joiner, so ENDED is set only under the lock */
};

struct ramie_task {
    ramie_waker waker;
    ramie_job job;
    union {
        ramie_future *future;
        int result; /* once it has ended */
    };
    ramie_case *joiner;
    ramie_spinlock lock; /* protects `joiner` */
    uint32_t copy_size;
    alignas(max_align_t) char copy[];
};

void ramie_task_destroy(ramie_waker *waker)
{
    ramie_task *task = (ramie_task *)waker;
    ramie_pool_free(task, sizeof *task + task->copy_size);
}

RAMIE_INLINE void let_go(ramie_task *task)
{
    if (ramie_waker_unreference(&task->waker))
        ramie_task_destroy(&task->waker);
}

RAMIE_INLINE void schedule(ramie_task *task, uint64_t reason, uint64_t spent)
{
    uint64_t word = ramie_load(&task->waker.word, relaxed), after;
    /* Release: pairs with ramie_waker_rearm(). Acquire: pairs with the worker's going idle. Both:
     * as in ramie_waker_unreference(). */
    do
        after = (word | reason | (word & SCHEDULED ? RAMIE_WAKER_WOKEN : SCHEDULED)) - spent;
    while (!ramie_cas(&task->waker.word, &word, after, acq_rel));
    if (!(word & SCHEDULED))
        ramie_job_wake(&task->job);
    else if (!ramie_waker_references(after))
        ramie_task_destroy(&task->waker);
}

void ramie_task_wake(ramie_waker *waker, uint64_t spent)
{
    schedule((ramie_task *)waker, 0, spent);
}

void ramie_task_cancel(ramie_task *task)
{
    if (task)
        schedule(task, CANCELLED, 0);
}

static __attribute__((noinline)) void end_awaited(ramie_task *task)
{
    ramie_spin_lock(&task->lock);
    ramie_case *joiner = task->joiner;
    bool claimed = joiner && ramie_waiter_claim(joiner->waiter, RAMIE_CLAIMED);
    /* Release: publishes the result to attempt(). */
    ramie_fetch_or(&task->waker.word, ENDED, release);
    ramie_spin_unlock(&task->lock);

    let_go(task);
    if (claimed)
        ramie_case_complete(joiner, 0);
}

static void end(ramie_task *task, int result)
{
    task->result = result;
    /* Release: publishes the result to attempt(). Both: as in ramie_waker_unreference(). */
    uint64_t word = ramie_load(&task->waker.word, acquire);
    while (ramie_waker_references(word) > 1 && !(word & AWAITED) &&
           !ramie_cas(&task->waker.word, &word, (word | ENDED) - RAMIE_WAKER_REFERENCE, acq_rel))
        continue;
    if (ramie_waker_references(word) == 1)
        ramie_task_destroy(&task->waker);
    else if (word & AWAITED)
        end_awaited(task);
    ramie_runtime_drop(ramie_this_thread()->worker);
}

/* False if there has been a wake since the poll began. */
static bool go_idle(ramie_task *task)
{
    uint64_t word = ramie_load(&task->waker.word, relaxed);
    /* Release: hands the future to whoever schedules it next. */
    while (!(word & RAMIE_WAKER_WOKEN) &&
           !ramie_cas(&task->waker.word, &word, word & ~(uint64_t)SCHEDULED, release))
        continue;
    return !(word & RAMIE_WAKER_WOKEN);
}

static void run(ramie_job *job)
{
    ramie_task *task = ramie_container_of(job, ramie_task, job);
    if (ramie_load(&task->waker.word, relaxed) & RAMIE_WAKER_WOKEN)
        ramie_waker_rearm(&task->waker);
    /* Acquire: pairs with a cancellation that has come since. */
    bool cancelled = ramie_load(&task->waker.word, acquire) & CANCELLED;
    int result = ramie_future_advance(task->future, cancelled ? NULL : &task->waker);
    if (result != RAMIE_PENDING)
        end(task, result);
    else if (!go_idle(task))
        ramie_job_defer(job);
}

RAMIE_INLINE int spawn(ramie_task **handle, ramie_future *borrowed, const ramie_future *copied,
                       size_t copy_size)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    ramie_task *task = ramie_pool_alloc(sizeof *task + copy_size);
    if (!task)
        return -ENOMEM;
    int status = ramie_runtime_hold(worker);
    if (status < 0) {
        ramie_pool_free(task, sizeof *task + copy_size);
        return status;
    }
    *task = (ramie_task){
        .waker.word = RAMIE_WAKER_IS_TASK | SCHEDULED | (handle ? 2 : 1) * RAMIE_WAKER_REFERENCE,
        .job.run = run,
        .future = copied ? memcpy(task->copy, copied, copy_size) : borrowed,
        .copy_size = (uint32_t)copy_size,
    };
    if (handle)
        *handle = task;
    ramie_job_start(worker, &task->job);
    return 0;
}

int ramie_task_spawn(ramie_task **task, ramie_future *future)
{
    return future && future->poll ? spawn(task, future, NULL, 0) : -EINVAL;
}

int ramie_task_spawn_copy(ramie_task **task, const ramie_future *future, size_t size)
{
    if (!future || size < sizeof *future || size > RAMIE_MAX_TASK_SIZE || !future->poll)
        return -EINVAL;
    return spawn(task, NULL, future, size);
}

void ramie_task_detach(ramie_task *task)
{
    if (task)
        let_go(task);
}

/* ---- Joining ---- */

static inline int collect(ramie_case *c)
{
    ramie_task *task = c->object;
    if (c->data)
        *(int *)c->data = task->result;
    let_go(task);
    return 0;
}

static inline int attempt(ramie_case *c)
{
    ramie_task *task = c->object;
    if (!task)
        return -EINVAL;
    return ramie_load(&task->waker.word, acquire) & ENDED ? collect(c) : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    ramie_task *task = c->object;
    int status = 0;
    ramie_spin_lock(&task->lock);
    /* Relaxed: an end that sees the flag takes the lock, and an attempt follows one that did not.
     */
    if (ramie_fetch_or(&task->waker.word, AWAITED, relaxed) & ENDED)
        status = RAMIE_PENDING;
    else if (!task->joiner)
        task->joiner = c;
    else if (task->joiner->waiter != c->waiter)
        status = -EINVAL;
    ramie_spin_unlock(&task->lock);
    return status;
}

static void disarm(ramie_case *c)
{
    ramie_task *task = c->object;
    ramie_spin_lock(&task->lock);
    if (task->joiner == c)
        task->joiner = NULL;
    ramie_spin_unlock(&task->lock);
}

static const ramie_case_kind join_kind = {
    .name = "task", .attempt = attempt, .arm = arm, .disarm = disarm, .collect = collect};

ramie_case ramie_case_task(ramie_task *task, int *result)
{
    return (ramie_case){.kind = &join_kind, .object = task, .data = result};
}

int ramie_task_join(ramie_task *task, int *result, ramie_time deadline)
{
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    ramie_case c = {.kind = &join_kind, .object = task, .data = result};
    int status = attempt(&c);
    return status == RAMIE_PENDING ? ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE) : status;
}
