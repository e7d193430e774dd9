/* Starting and stopping.
 *
 * Holds are counted without a shared write: each worker counts those that it has begun and ended,
 * and plain threads share one pair of counters. All only grow. If the sum of the ends, read first,
 * equals the sum of the beginnings, read second, then at a moment in between nothing was held, and
 * only a plain thread can begin anew. ramie_stop() shuts those out by swapping the very count that
 * it read. */
#include "sched/runtime.h"

#include "sched/carrier.h"
#include "sched/host.h"
#include "sched/idle.h"
#include "sched/observer.h"
#include "sched/poller.h"
#include "sched/settings.h"
#include "sched/stock.h"
#include "sys/futex.h"
#include "sys/topology.h"

#include <stdlib.h>
#include <string.h>

enum {
    OPEN = 1,
    ONE_HOLD = 2
};

/* `lifecycle` protects these; the settings change only while there are no threads and no holds. */
static pthread_mutex_t lifecycle = PTHREAD_MUTEX_INITIALIZER;
static ramie_config settings;
static unsigned cpu_count;
static _Atomic(ramie_lifetime_hooks *) all_hooks;

static struct {
    alignas(RAMIE_CACHE_LINE) _Atomic uint64_t begun; /* times ONE_HOLD, plus OPEN while running */

    alignas(RAMIE_CACHE_LINE) _Atomic uint32_t stoppers;
    _Atomic uint32_t recounts; /* the futex on which they wait */
} outside;

static thread_local bool enlisted;

const ramie_config *ramie_runtime_config(void)
{
    return &settings;
}

unsigned ramie_runtime_cpus(void)
{
    return cpu_count;
}

void ramie_runtime_enlist(void)
{
    enlisted = true;
}

void ramie_runtime_add_hooks(ramie_lifetime_hooks *hooks)
{
    hooks->next = ramie_load(&all_hooks, relaxed);
    while (!ramie_cas(&all_hooks, &hooks->next, hooks, release))
        ;
}

static bool running(void)
{
    return ramie_load(&outside.begun, relaxed) & OPEN;
}

static void stop_threads(void)
{
    ramie_poller_stop();
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++)
        if (ramie_crew.all[i]->carrier)
            ramie_carrier_assign(ramie_crew.all[i], RAMIE_RETIRED);
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        ramie_carrier_retire(worker);
        ramie_free(worker->victims, settings.workers * sizeof *worker->victims);
        worker->victims = NULL;
    }
    ramie_observer_stop();
    ramie_poller_close();
    ramie_topology_unload();
    ramie_stack_purge();
}

static int nearer_first(const void *first, const void *second, void *thief)
{
    unsigned own = ((const ramie_worker *)thief)->index, count = settings.workers;
    unsigned a = *(const uint16_t *)first, b = *(const uint16_t *)second;
    int difference = ramie_topology_nearness(own, b) - ramie_topology_nearness(own, a);
    /* Among equals each thief starts from its own neighbour, so that they spread out. */
    return difference ? difference
                      : (int)((a + count - own) % count) - (int)((b + count - own) % count);
}

static int make_worker(uint32_t index)
{
    ramie_worker *worker = ramie_worker_at(index);
    if (!worker || !(worker->victims = ramie_alloc(settings.workers * sizeof *worker->victims)))
        return -ENOMEM;
    for (uint32_t i = 0; i < settings.workers; i++)
        worker->victims[i] = (uint16_t)i;
    qsort_r(worker->victims, settings.workers, sizeof *worker->victims, nearer_first, worker);
    return 0;
}

static void after_fork(void)
{
    ramie_thread *thread = ramie_this_thread();
    if (thread->worker) {
        size_t size;
        const cpu_set_t *cpus = ramie_original_cpus(&size);
        if (cpus)
            sched_setaffinity(0, size, cpus);
        thread->fiber->waiter.target = &ramie_target_thread;
        thread->worker = NULL;
    }
    enlisted = false;
    lifecycle = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(&outside, 0, sizeof outside);
    memset(&ramie_crew, 0, sizeof ramie_crew);
    memset(&ramie_idlers, 0, sizeof ramie_idlers);
    ramie_hosts_after_fork();
    ramie_stock_after_fork();
    ramie_timers_after_fork();
    ramie_observer_after_fork();
    ramie_poller_after_fork();
    for (ramie_lifetime_hooks *hooks = ramie_load(&all_hooks, acquire); hooks; hooks = hooks->next)
        if (hooks->forked)
            hooks->forked();
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

static int start_threads(void)
{
    int error = ramie_timers_prepare();
    if (!error)
        error = ramie_poller_open();
    if (!error)
        error = ramie_observer_start();
    ramie_store(&ramie_crew.workers, settings.workers, relaxed);
    for (uint32_t i = 0; !error && i < settings.workers; i++)
        error = make_worker(i);
    for (uint32_t i = 0; !error && i < settings.workers; i++)
        error = ramie_carrier_assign(ramie_crew.all[i], RAMIE_SERVES_ALL);
    return error ? error : ramie_poller_start();
}

static int start_locked(const ramie_config *config)
{
    ramie_config wanted = config ? *config : (ramie_config){};
    int cpus = ramie_settings_resolve(&wanted);
    if (cpus < 0)
        return cpus;
    settings = wanted;
    cpu_count = (unsigned)cpus;
    ramie_gates_prepare();
    ramie_carriers_prepare();
    int error = start_threads();
    if (error) {
        stop_threads();
        return error;
    }
    /* Release: publishes all of the above to ramie_runtime_hold_outside(). */
    ramie_fetch_or(&outside.begun, OPEN, release);
    return 0;
}

int ramie_start(const ramie_config *config)
{
    if (enlisted)
        return -EALREADY;
    pthread_mutex_lock(&lifecycle);
    int error = running() ? -EALREADY : start_locked(config);
    pthread_mutex_unlock(&lifecycle);
    return error;
}

int ramie_runtime_hold_outside(void)
{
    ramie_host *isolated = ramie_host_isolated();
    if (isolated) {
        isolated->holds++;
        return 0;
    }
    uint64_t begun = ramie_load(&outside.begun, relaxed);
    for (;;) {
        if (begun & OPEN || enlisted) {
            if (ramie_cas(&outside.begun, &begun, begun + ONE_HOLD, acquire))
                return 0;
            continue;
        }
        int error = ramie_start(NULL);
        if (error && error != -EALREADY)
            return error;
        begun = ramie_load(&outside.begun, relaxed);
    }
}

/* Whether nothing is held. Stores the plain threads' counter as it read it. */
static bool balanced(uint64_t *outside_begun)
{
    uint64_t ended = ramie_tally_sum(RAMIE_FINISHED) + ramie_tally_sum(RAMIE_DROPPED);
    uint64_t begun = ramie_tally_sum(RAMIE_SPAWNED) + ramie_tally_sum(RAMIE_HELD);
    *outside_begun = ramie_load(&outside.begun, relaxed);
    return begun + *outside_begun / ONE_HOLD == ended;
}

void ramie_runtime_note_idle(void)
{
    /* Pairs with the fence in ramie_stop(): it counts this end, or this sees that it waits. Of two
     * that end the last holds at once, one counts both. */
    uint64_t begun;
    ramie_fence();
    if (ramie_unlikely(ramie_load(&outside.stoppers, relaxed)) && balanced(&begun)) {
        ramie_fetch_add(&outside.recounts, 1, release);
        ramie_futex_wake(&outside.recounts);
    }
}

void ramie_runtime_drop_outside(void)
{
    ramie_host *isolated = ramie_host_isolated();
    if (isolated) {
        isolated->holds--;
        return;
    }
    ramie_tally_add(NULL, RAMIE_DROPPED, 1);
    ramie_runtime_note_idle();
}

/* Returns -EAGAIN while something is held. */
static int try_stop_locked(void)
{
    uint64_t begun;
    if (!running())
        return 0;
    if (!balanced(&begun) || !ramie_cas(&outside.begun, &begun, begun - OPEN, acq_rel))
        return -EAGAIN;
    ramie_config again = settings;
    char *cpus = strdup(settings.cpus);
    again.cpus = cpus;
    stop_threads();
    /* A timer's callback needs no hold, and may have begun a task at the last moment. */
    int result = 0;
    if (!balanced(&begun) && !(result = start_locked(&again)))
        result = -EAGAIN;
    free(cpus);
    if (result)
        return result;
    for (ramie_lifetime_hooks *hooks = ramie_load(&all_hooks, acquire); hooks; hooks = hooks->next)
        if (hooks->stopped)
            hooks->stopped();
    return 0;
}

int ramie_stop(ramie_time deadline)
{
    if (enlisted || ramie_in_fiber())
        return -EDEADLK;
    ramie_fetch_add(&outside.stoppers, 1, relaxed);
    ramie_fence();
    int result;
    bool in_time = true;
    for (;;) {
        uint32_t recounts = ramie_load(&outside.recounts, acquire);
        pthread_mutex_lock(&lifecycle);
        result = try_stop_locked();
        pthread_mutex_unlock(&lifecycle);
        if (result != -EAGAIN || !in_time)
            break;
        ramie_futex_wait(&outside.recounts, recounts, deadline);
        in_time = ramie_clock() < deadline;
    }
    ramie_fetch_sub(&outside.stoppers, 1, relaxed);
    /* The worker that ended the last hold may have been retired before it could tell the others. */
    ramie_runtime_note_idle();
    return result == -EAGAIN ? -ETIMEDOUT : result;
}

int ramie_settings(ramie_config *copy)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    int error = copy ? ramie_runtime_hold(worker) : -EINVAL;
    if (error)
        return error;
    const ramie_host *isolated = ramie_host_isolated();
    *copy = isolated ? (ramie_config){.workers = 1,
                                      .stack_size = (size_t)1 << isolated->stack_order,
                                      .cpus = ""}
                     : settings;
    ramie_runtime_drop(worker);
    return 0;
}
