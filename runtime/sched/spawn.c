/* Making fibers, and their records' lifetime. A record has one reference for the handle, which a
 * detached fiber drops as it ends, and one for each retain. */
#include "sched/host.h"
#include "sched/join.h"
#include "sched/runtime.h"
#include "sched/wait.h"
#include "sys/pool.h"

#include <string.h>

/* Makes a record as an ordinary fiber leaves it, which is how the workers' caches hold them. */
static ramie_fiber *clean(ramie_fiber *fiber)
{
    ramie_clear(fiber, sizeof *fiber);
    ramie_waiter_init(&fiber->waiter, &ramie_target_fiber);
    return fiber;
}

RAMIE_INLINE void initialize(ramie_fiber *fiber, void *(*fn)(void *), void *arg, uint64_t traits)
{
    fiber->fn = fn;
    fiber->value = arg;
    fiber->stack = NULL;
    fiber->traits = traits;
}

RAMIE_INLINE ramie_fiber_extra *extend(ramie_fiber *fiber)
{
    if (fiber->extra)
        return fiber->extra;
    ramie_fiber_extra *extra = ramie_pool_alloc(sizeof *extra);
    if (extra)
        ramie_clear(extra, sizeof *extra);
    return fiber->extra = extra;
}

ramie_fiber_extra *ramie_fiber_extend(ramie_fiber *fiber)
{
    return extend(fiber);
}

inline void ramie_fiber_retract(ramie_fiber *fiber)
{
    if (fiber->extra)
        ramie_pool_free(fiber->extra, sizeof *fiber->extra);
    fiber->extra = NULL;
}

/* A record for a fiber with no options, if the calling thread's worker has one at hand. */
RAMIE_INLINE ramie_fiber *make_quickly(ramie_worker *worker, void *(*fn)(void *), void *arg)
{
    if (ramie_unlikely(!worker || !worker->fibers.top || !fn ||
                       ramie_load(&ramie_stock_short, relaxed)))
        return NULL;
    ramie_fiber *fiber = ramie_cache_take(&worker->fibers);
    initialize(fiber, fn, arg, worker->traits);
    return fiber;
}

static ramie_fiber *make(ramie_worker *worker, void *(*fn)(void *), void *arg, size_t stack_size)
{
    uint8_t order = ramie_stack_order(stack_size ? stack_size : ramie_runtime_config()->stack_size);
    if (ramie_load(&ramie_stock_short, relaxed) && !ramie_stock_recovered(worker, order))
        return NULL;
    ramie_fiber *fiber = worker ? ramie_cache_take(&worker->fibers) : NULL;
    if (!fiber && (fiber = ramie_alloc_lines(sizeof *fiber)))
        clean(fiber);
    if (fiber) {
        initialize(fiber, fn, arg, 0);
        fiber->needs = order;
    }
    return fiber;
}

static bool is_hosted(const ramie_fiber *fiber)
{
    return fiber->extra && fiber->extra->hosting.host;
}

/* A hosted fiber does not hold the runtime. */
static ramie_fiber *make_hosted(ramie_host *host, void *(*fn)(void *), void *arg, size_t stack_size)
{
    ramie_fiber *fiber = ramie_alloc_lines(sizeof *fiber);
    if (!fiber)
        return NULL;
    initialize(clean(fiber), fn, arg, 0);
    fiber->needs = stack_size ? ramie_stack_order(stack_size) : host->stack_order;
    if (ramie_host_adopt(host, fiber))
        return fiber;
    ramie_fiber_release(fiber);
    return NULL;
}

int ramie_fiber_create(ramie_fiber **created, void *(*fn)(void *), void *arg,
                       const ramie_spawn_options *options)
{
    static const ramie_spawn_options defaults;
    options = options ? options : &defaults;
    if (!fn || options->stack_size > RAMIE_MAX_STACK_SIZE)
        return -EINVAL;
    ramie_worker *worker = ramie_this_thread()->worker;
    ramie_host *host = options->on_workers ? ramie_host_isolated() : ramie_this_thread()->host;
    int error = host ? 0 : ramie_runtime_hold(worker);
    if (error)
        return error;
    ramie_fiber *fiber = host ? make_hosted(host, fn, arg, options->stack_size)
                              : make(worker, fn, arg, options->stack_size);
    if (!fiber) {
        if (!host)
            ramie_runtime_drop(worker);
        return -ENOMEM;
    }
    if (options->stay_on_thread)
        fiber->wants_home = true;
    if (options->name || options->blocking) {
        if (!ramie_fiber_extend(fiber)) {
            ramie_fiber_discard(fiber);
            return -ENOMEM;
        }
        fiber->extra->blocking = options->blocking;
        if (options->name)
            memcpy(fiber->extra->name, options->name, strnlen(options->name, RAMIE_MAX_NAME));
    }
    *created = fiber;
    return 0;
}

int ramie_fiber_create_supervised(ramie_fiber **created, void *(*fn)(void *), void *supervisor,
                                  void (*ended)(ramie_fiber *fiber, int status),
                                  const ramie_spawn_options *options)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    ramie_fiber *fiber = options ? NULL : make_quickly(worker, fn, supervisor);
    int error =
        fiber ? ramie_runtime_hold(worker) : ramie_fiber_create(&fiber, fn, supervisor, options);
    if (error)
        return error;
    ramie_fiber_extra *extra = extend(fiber);
    if (!extra) {
        ramie_fiber_discard(fiber);
        return -ENOMEM;
    }
    extra->supervisor = supervisor;
    extra->ended = ended;
    *created = fiber;
    return 0;
}

void ramie_fiber_discard(ramie_fiber *fiber)
{
    bool hosted = is_hosted(fiber);
    ramie_fiber_release(fiber);
    if (!hosted)
        ramie_runtime_drop(ramie_this_thread()->worker);
}

/* The hold of a created fiber becomes its own. */
RAMIE_INLINE void count_spawn(ramie_worker *worker)
{
    ramie_tally_add(worker, RAMIE_SPAWNED, 1);
    ramie_runtime_drop(worker);
}

void ramie_fiber_launch(ramie_fiber *fiber, bool detached)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    atomic_init(&fiber->end, detached ? RAMIE_DETACHED : RAMIE_RUNNING);
    if (ramie_unlikely(!worker) && is_hosted(fiber)) {
        ramie_host_launch(fiber);
        return;
    }
    count_spawn(worker);
    if (ramie_unlikely(fiber->wants_home) && worker) {
        fiber->wants_home = false;
        ramie_fiber_bind(fiber);
        ramie_waiter_wake(&fiber->waiter);
    } else {
        ramie_job_start(worker, &fiber->job);
    }
}

void ramie_fiber_launch_woken(ramie_fiber *fiber)
{
    atomic_init(&fiber->end, RAMIE_DETACHED);
    if (ramie_unlikely(is_hosted(fiber))) {
        ramie_host_launch(fiber);
        return;
    }
    count_spawn(ramie_this_thread()->worker);
    ramie_job_wake(&fiber->job);
}

__attribute__((noinline)) int ramie_spawn_with(ramie_fiber **handle, void *(*fn)(void *), void *arg,
                                               const ramie_spawn_options *options)
{
    ramie_fiber *fiber;
    int error = ramie_fiber_create(&fiber, fn, arg, options);
    if (error)
        return error;
    if (handle)
        *handle = fiber;
    ramie_fiber_launch(fiber, !handle);
    if (ramie_host_isolated())
        ramie_host_checkpoint();
    return 0;
}

int ramie_spawn(ramie_fiber **handle, void *(*fn)(void *), void *arg)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    ramie_fiber *fiber = make_quickly(worker, fn, arg);
    if (ramie_unlikely(!fiber))
        return ramie_spawn_with(handle, fn, arg, NULL);
    atomic_init(&fiber->end, handle ? RAMIE_RUNNING : RAMIE_DETACHED);
    if (handle)
        *handle = fiber;
    ramie_tally_add(worker, RAMIE_SPAWNED, 1);
    ramie_job_start(worker, &fiber->job);
    return 0;
}

void ramie_fiber_destroy(ramie_waiter *waiter)
{
    ramie_fiber *fiber = ramie_fiber_of(waiter);
    ramie_fiber_retract(fiber);
    bool ordinary = waiter->target == &ramie_target_fiber;
    if (!ordinary && ramie_thread_return_standby(fiber))
        return;
    if (ordinary)
        atomic_init(&waiter->references, 1);
    ramie_worker *worker = ramie_this_thread()->worker;
    if (worker)
        ramie_cache_give(&worker->fibers, ordinary ? fiber : clean(fiber), sizeof *fiber);
    else
        ramie_free_lines(fiber, sizeof *fiber);
}

ramie_fiber *ramie_fiber_retain(ramie_fiber *fiber)
{
    return fiber && ramie_waiter_retain(&fiber->waiter) ? fiber : NULL;
}

void ramie_fiber_release(ramie_fiber *fiber)
{
    if (fiber && ramie_waiter_unreference(&fiber->waiter))
        ramie_fiber_destroy(&fiber->waiter);
}

const char *ramie_fiber_name(const ramie_fiber *fiber)
{
    return fiber && fiber->extra ? fiber->extra->name : "";
}
