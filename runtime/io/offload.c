/* The offload pool.
 *
 *   QUEUED  -> RUNNING     a pool thread
 *   QUEUED  -> (gone)      its caller, at the deadline or on cancellation
 *   RUNNING -> ABANDONED   its caller; the thread then discards and frees it
 *   RUNNING -> FINISHED    the thread, which does not touch it again
 *   QUEUED  -> FINISHED    whoever fails to start the pool's only thread
 *
 * Invariant: each queued request has woken or started a thread, or found the limit reached. Each
 * holds the runtime until it is done with. `pool.lock` protects the pool and every request in it.
 */
#include "sched/carrier.h"
#include "sched/host.h"
#include "sched/runtime.h"
#include "sched/wait.h"
#include "sys/futex.h"
#include "sys/memory.h"
#include "sys/topology.h"

#include <ramie/offload.h>

#include <sys/queue.h>

#define IDLE_TIME (2 * RAMIE_SECOND)

typedef struct request {
    TAILQ_ENTRY(request) link;
    enum {
        QUEUED,
        RUNNING,
        ABANDONED,
        FINISHED
    } state;
    int error;
    void *(*fn)(void *);
    void *arg, *result;
    void (*discard)(void *arg, void *result); /* if set, the request is on the heap */
    ramie_case *waiting;
} request;

typedef struct sleeper {
    LIST_ENTRY(sleeper) link;
    _Atomic uint32_t woken; /* a futex; written under the lock */
} sleeper;

static struct {
    ramie_spinlock lock;
    TAILQ_HEAD(, request) queue;
    LIST_HEAD(, sleeper) sleepers; /* the latest first, so that a trickle lets the rest retire */
    unsigned limit;
    _Atomic uint32_t threads; /* a futex; written under the lock */
    bool hooked, ending;
    /* Each thread that ends joins the one before it, and ramie_stop() the last. */
    bool has_retired;
    pthread_t retired;
} pool = {.queue = TAILQ_HEAD_INITIALIZER(pool.queue), .limit = RAMIE_DEFAULT_OFFLOAD_THREADS};

static thread_local bool on_pool;

/* Under the lock, which it gives up. */
static void finish_and_unlock(request *call)
{
    bool abandoned = call->state == ABANDONED;
    ramie_case *c = call->waiting;
    bool claimed = c && ramie_waiter_claim(c->waiter, RAMIE_CLAIMED);
    call->state = FINISHED;
    ramie_spin_unlock(&pool.lock);
    if (claimed)
        ramie_case_complete(c, 0);
    if (abandoned) {
        call->discard(call->arg, call->result);
        ramie_free(call, sizeof *call);
    }
    ramie_runtime_drop(ramie_this_thread()->worker);
}

/* Under the lock, which it gives up for a while. False if nobody came in time. */
static bool sleep_until_needed(void)
{
    sleeper self = {};
    LIST_INSERT_HEAD(&pool.sleepers, &self, link);
    ramie_spin_unlock(&pool.lock);
    ramie_time deadline = ramie_clock() + IDLE_TIME;
    while (!ramie_load(&self.woken, relaxed) && ramie_futex_wait(&self.woken, 0, deadline))
        ;
    ramie_spin_lock(&pool.lock);
    if (ramie_load(&self.woken, relaxed))
        return true;
    LIST_REMOVE(&self, link);
    return false;
}

/* Under the lock, which it gives up. */
static void join_retired_and_unlock(bool retiring)
{
    bool has_retired = pool.has_retired;
    pthread_t retired = pool.retired;
    pool.has_retired = retiring;
    pool.retired = pthread_self();
    ramie_spin_unlock(&pool.lock);
    if (has_retired)
        pthread_join(retired, NULL);
}

static void *serve(void *unused)
{
    /* Not by its starter: by then it may have ended, and been joined by the next to end. */
    pthread_setname_np(pthread_self(), "ramie-offload");
    on_pool = true;
    ramie_runtime_enlist();
    ramie_thread_take_hosts_signals();
    ramie_spin_lock(&pool.lock);
    for (bool needed = true; ramie_load(&pool.threads, relaxed) <= pool.limit;) {
        request *call = TAILQ_FIRST(&pool.queue);
        if (call) {
            TAILQ_REMOVE(&pool.queue, call, link);
            call->state = RUNNING;
            ramie_spin_unlock(&pool.lock);
            call->result = call->fn(call->arg);
            ramie_spin_lock(&pool.lock);
            finish_and_unlock(call);
            ramie_spin_lock(&pool.lock);
            needed = true;
        } else if (needed && !pool.ending) {
            needed = sleep_until_needed();
        } else {
            break;
        }
    }
    ramie_bump(&pool.threads, -1U, relaxed);
    join_retired_and_unlock(true);
    ramie_futex_wake(&pool.threads);
    return unused;
}

/* Under the lock, which it gives up: finds a thread for one more request, if the limit allows. */
static void rouse_and_unlock(void)
{
    sleeper *idle = LIST_FIRST(&pool.sleepers);
    bool start = !idle && !pool.ending && ramie_load(&pool.threads, relaxed) < pool.limit;
    if (idle) {
        LIST_REMOVE(idle, link);
        ramie_store(&idle->woken, 1, relaxed);
    }
    ramie_bump(&pool.threads, start, relaxed);
    ramie_spin_unlock(&pool.lock);
    if (idle)
        ramie_futex_wake(&idle->woken);

    pthread_t thread;
    if (!start || !ramie_thread_start(&thread, NULL, serve, NULL))
        return;
    ramie_spin_lock(&pool.lock);
    ramie_bump(&pool.threads, -1U, relaxed);
    for (request *call; !ramie_load(&pool.threads, relaxed) && (call = TAILQ_FIRST(&pool.queue));) {
        TAILQ_REMOVE(&pool.queue, call, link);
        call->error = -EAGAIN;
        finish_and_unlock(call);
        ramie_spin_lock(&pool.lock);
    }
    ramie_spin_unlock(&pool.lock);
    ramie_futex_wake(&pool.threads);
}

static void end_threads(void)
{
    ramie_spin_lock(&pool.lock);
    pool.ending = true;
    for (uint32_t threads; (threads = ramie_load(&pool.threads, relaxed));) {
        if (LIST_EMPTY(&pool.sleepers)) {
            ramie_spin_unlock(&pool.lock);
            ramie_futex_wait(&pool.threads, threads, RAMIE_FOREVER);
        } else {
            rouse_and_unlock();
        }
        ramie_spin_lock(&pool.lock);
    }
    pool.ending = false;
    join_retired_and_unlock(false);
}

static void forget_threads(void)
{
    pool = (typeof(pool)){.limit = pool.limit, .hooked = true};
    TAILQ_INIT(&pool.queue);
}

void ramie_offload_limit(unsigned threads)
{
    ramie_spin_lock(&pool.lock);
    unsigned before = pool.limit;
    unsigned limit = pool.limit = threads ? threads : RAMIE_DEFAULT_OFFLOAD_THREADS;
    for (; before < limit && !TAILQ_EMPTY(&pool.queue); before++) {
        rouse_and_unlock();
        ramie_spin_lock(&pool.lock);
    }
    /* A sleeper above the limit would answer a wake by leaving. */
    while (before > limit && !LIST_EMPTY(&pool.sleepers)) {
        rouse_and_unlock();
        ramie_spin_lock(&pool.lock);
    }
    ramie_spin_unlock(&pool.lock);
}

/* ---- The caller's side ---- */

/* Files `waiting`, or unfiles with NULL, and returns whether the request has finished. */
static bool attend(request *call, ramie_case *waiting)
{
    ramie_spin_lock(&pool.lock);
    call->waiting = waiting;
    bool finished = call->state == FINISHED;
    ramie_spin_unlock(&pool.lock);
    return finished;
}

static int attempt(ramie_case *c)
{
    return attend(c->object, NULL) ? 0 : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    return attend(c->object, c) ? RAMIE_PENDING : 0;
}

static void disarm(ramie_case *c)
{
    attend(c->object, NULL);
}

static int submit(request *call, ramie_time deadline)
{
    static ramie_lifetime_hooks hooks = {.stopped = end_threads, .forked = forget_threads};
    int error = ramie_wait_enter(ramie_self(), deadline);
    if (error || deadline <= RAMIE_NOWAIT)
        return error ? error : -ETIMEDOUT;
    /* If the pool's threads queued behind one another, a full pool would wait for ever. A
     * simulation must start no thread. */
    if (on_pool || ramie_host_isolated()) {
        call->result = call->fn(call->arg);
        call->state = FINISHED;
        return 0;
    }
    if ((error = ramie_runtime_hold(ramie_this_thread()->worker)))
        return error;
    ramie_spin_lock(&pool.lock);
    if (!pool.hooked)
        ramie_runtime_add_hooks(&hooks);
    pool.hooked = true;
    TAILQ_INSERT_TAIL(&pool.queue, call, link);
    rouse_and_unlock();
    return 0;
}

/* After an error, `*abandoned` says whether the request now belongs to its thread. */
static int offload(request *call, void **result, ramie_time deadline, bool *abandoned)
{
    static const ramie_case_kind kind = {
        .name = "offload", .attempt = attempt, .arm = arm, .disarm = disarm};
    int error = submit(call, deadline);
    if (error)
        return error;
    ramie_case finished = {.kind = &kind, .object = call};
    if ((error = ramie_wait_case(&finished, deadline, RAMIE_WAIT_CANCELLABLE))) {
        ramie_spin_lock(&pool.lock);
        bool queued = call->state == QUEUED;
        if (queued)
            TAILQ_REMOVE(&pool.queue, call, link);
        else if ((*abandoned = call->state == RUNNING && call->discard))
            call->state = ABANDONED;
        ramie_spin_unlock(&pool.lock);
        if (queued)
            ramie_runtime_drop(ramie_this_thread()->worker);
        if (queued || *abandoned)
            return error;
        ramie_wait_case(&finished, RAMIE_FOREVER, 0);
    }
    if (result && !call->error)
        *result = call->result;
    return call->error;
}

int ramie_offload(void *(*fn)(void *), void *arg, void **result, ramie_time deadline)
{
    bool abandoned = false;
    return fn ? offload(&(request){.fn = fn, .arg = arg}, result, deadline, &abandoned) : -EINVAL;
}

int ramie_offload_or_abandon(void *(*fn)(void *), void *arg, void **result,
                             void (*discard)(void *arg, void *result), ramie_time deadline)
{
    if (!fn || !discard)
        return -EINVAL;
    bool abandoned = false;
    int error = -ENOMEM;
    request *call = ramie_alloc(sizeof *call);
    if (call) {
        *call = (request){.fn = fn, .arg = arg, .discard = discard};
        error = offload(call, result, deadline, &abandoned);
    }
    if (abandoned)
        return error;
    ramie_free(call, sizeof *call);
    if (error)
        discard(arg, NULL);
    return error;
}
