/* Tasks.
 *
 *   idle      -> SCHEDULED          a wake or a cancel, which queues the job
 *   SCHEDULED -> SCHEDULED | WOKEN  a wake during the poll; the worker queues the job again
 *   SCHEDULED -> idle               the worker, after a pending poll with no such wake
 *
 * Invariant: whoever sets SCHEDULED queues the job once. A task that has ended stays SCHEDULED, so
 * late wakes do nothing. Until then it holds a reference to itself, and the runtime. */
#include "sched/runtime.h"
#include "sched/wait.h"
#include "task/polling.h"
#include "task/waker.h"

#include <ramie/task.h>

#include <string.h>

enum {
    SCHEDULED = RAMIE_WAKER_OWN,
    CANCELLED = RAMIE_WAKER_OWN << 1
};

struct ramie_task {
    ramie_waker waker;
    ramie_job job;
    union {
        ramie_future *future;
        int result; /* once it has ended */
    };
    _Atomic(ramie_case *) joiner; /* or ENDED */
    ramie_spinlock lock;          /* for writing `joiner` */
    uint32_t copy_size;
    alignas(max_align_t) char copy[];
};

#define ENDED ((ramie_case *)1)

void ramie_task_destroy(ramie_waker *waker)
{
    ramie_task *task = (ramie_task *)waker;
    ramie_free(task, sizeof *task + task->copy_size);
}

RAMIE_INLINE void let_go(ramie_task *task)
{
    if (ramie_waker_unreference(&task->waker))
        ramie_task_destroy(&task->waker);
}

static void schedule(ramie_task *task, uint32_t reason)
{
    /* Release: pairs with ramie_waker_rearm(). Acquire: pairs with the worker's going idle. */
    if (!(ramie_fetch_or(&task->waker.state, SCHEDULED | reason, acq_rel) & SCHEDULED))
        ramie_job_wake(&task->job);
}

void ramie_task_wake(ramie_waker *waker)
{
    schedule((ramie_task *)waker, RAMIE_WAKER_WOKEN);
}

void ramie_task_cancel(ramie_task *task)
{
    if (task)
        schedule(task, RAMIE_WAKER_WOKEN | CANCELLED);
}

static void end(ramie_task *task, int result)
{
    task->result = result;
    ramie_spin_lock(&task->lock);
    ramie_case *joiner = ramie_load(&task->joiner, relaxed);
    bool claimed = joiner && ramie_waiter_claim(joiner->waiter, RAMIE_CLAIMED);
    /* Release: publishes the result to attempt(). */
    ramie_store(&task->joiner, ENDED, release);
    ramie_spin_unlock(&task->lock);

    let_go(task);
    if (claimed)
        ramie_case_complete(joiner, 0);
    ramie_runtime_drop(ramie_this_thread()->worker);
}

static void run(ramie_job *job)
{
    ramie_task *task = ramie_container_of(job, ramie_task, job);
    uint32_t state = ramie_load(&task->waker.state, relaxed);
    if (state & RAMIE_WAKER_WOKEN)
        state = ramie_waker_rearm(&task->waker) & ~(uint32_t)RAMIE_WAKER_WOKEN;

    int result = ramie_future_advance(task->future, state & CANCELLED ? NULL : &task->waker);
    if (result != RAMIE_PENDING)
        end(task, result);
    /* Release: hands the future to whoever schedules it next. */
    else if (!ramie_cas(&task->waker.state, &state, state & ~(uint32_t)SCHEDULED, release))
        ramie_job_defer(job);
}

RAMIE_INLINE int spawn(ramie_task **handle, ramie_future *borrowed, const ramie_future *copied,
                       size_t copy_size)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    ramie_task *task = ramie_alloc(sizeof *task + copy_size);
    if (!task)
        return -ENOMEM;
    int status = ramie_runtime_hold(worker);
    if (status < 0) {
        ramie_free(task, sizeof *task + copy_size);
        return status;
    }
    *task = (ramie_task){
        .waker = {.state = RAMIE_WAKER_IS_TASK | SCHEDULED, .references = handle ? 2 : 1},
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
    return ramie_load(&task->joiner, acquire) == ENDED ? collect(c) : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    ramie_task *task = c->object;
    int status = 0;
    ramie_spin_lock(&task->lock);
    ramie_case *joiner = ramie_load(&task->joiner, relaxed);
    if (!joiner)
        ramie_store(&task->joiner, c, relaxed);
    else if (joiner == ENDED)
        status = RAMIE_PENDING;
    else if (joiner->waiter != c->waiter)
        status = -EINVAL;
    ramie_spin_unlock(&task->lock);
    return status;
}

static void disarm(ramie_case *c)
{
    ramie_task *task = c->object;
    ramie_spin_lock(&task->lock);
    if (ramie_load(&task->joiner, relaxed) == c)
        ramie_store(&task->joiner, NULL, relaxed);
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
