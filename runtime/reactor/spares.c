/* C code cannot be interrupted safely, so a fiber that computes or sits in a system call keeps its
 * thread. Another thread serves the rest, and the kernel shares the CPU between them.
 *
 * The aim is as many threads that are not stuck as there are workers. Woken fibers always get one,
 * up to max_spares. But a queue of long jobs must not become a thread each, so the spares that may
 * start new jobs are rationed: one for each stuck worker, and one for each thread that is blocked
 * and so uses no CPU. If new jobs have then waited a long time, the ration grows by one and that
 * time doubles, so nothing waits for ever and threads grow only with the logarithm of a job's
 * length. */
#include "reactor/spares.h"

#include "sched/carrier.h"
#include "sched/idle.h"
#include "sched/runtime.h"
#include "sys/clock.h"
#include "sys/kernel_thread.h"

#define FIRST_PATIENCE (100 * RAMIE_MILLISECOND)
enum {
    MOST_DOUBLINGS = 8
};

typedef struct census {
    int starters;     /* pinned workers that are not stuck */
    int ration;       /* spares that may start new jobs, beside those that are stuck in one */
    bool pinned_idle; /* then no spare is needed */
    bool any_idle;
    bool woken_held_up, fresh_held_up;
} census;

static bool is_stuck(ramie_worker *worker)
{
    return ramie_load(&worker->stuck, relaxed);
}

static ramie_role role_of(ramie_worker *worker)
{
    return ramie_load(&worker->role, relaxed);
}

/* CPU time answers cheaply, except for a thread that has run little: it may be blocked, or only
 * waiting for a CPU. Neither can change without its running again. */
static bool is_blocked(ramie_carrier *carrier, ramie_time now)
{
    clockid_t clock;
    struct timespec used;
    pid_t id = ramie_load(&carrier->id, relaxed);
    if (!id || pthread_getcpuclockid(carrier->thread, &clock) || clock_gettime(clock, &used))
        return false;
    int64_t ran = ramie_time_of(used) - carrier->cpu_time;
    if (ran)
        carrier->blocked = ran < (now - carrier->sampled_at) / 2 && !ramie_thread_runnable(id);
    carrier->cpu_time += ran;
    carrier->sampled_at = now;
    return carrier->blocked;
}

static census take_census(ramie_time now)
{
    census found = {.woken_held_up = ramie_inbox_holds(&ramie_crew.woken),
                    .fresh_held_up = ramie_inbox_holds(&ramie_crew.fresh)};
    uint32_t count = ramie_crew_count();
    for (uint32_t i = 0; i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        bool spare = ramie_worker_is_spare(worker);
        if (is_stuck(worker) || role_of(worker) == RAMIE_SERVES_WOKEN)
            found.fresh_held_up |= ramie_queues_hold_fresh(&worker->queues);
        if (is_stuck(worker)) {
            found.woken_held_up |= ramie_queues_hold_woken(&worker->queues);
            /* A spare that has yet to get a CPU looks stuck too, and keeps its ration. */
            found.ration += spare ? ramie_load(&worker->runs_woken, relaxed) - 1 : 1;
        } else if (role_of(worker) >= RAMIE_SERVES_WOKEN) {
            bool idle = ramie_load(&worker->rest, relaxed) != RAMIE_AWAKE;
            found.starters += !spare;
            found.any_idle |= idle;
            found.pinned_idle |= idle && !spare;
        }
    }
    for (uint32_t i = 0; found.fresh_held_up && i < count; i++)
        if (is_stuck(ramie_crew.all[i]))
            found.ration += is_blocked(ramie_crew.all[i]->carrier, now);
    return found;
}

static int ration_with_allowance(ramie_spares *spares, const census *found, ramie_time now)
{
    int for_one = found->ration < 1 ? 1 - found->ration : 0;
    if (spares->allowance > for_one || found->starters)
        spares->allowance = found->starters ? 0 : for_one;
    if (!found->fresh_held_up || found->starters || spares->allowance == for_one) {
        spares->held_up_since = 0;
    } else if (!spares->held_up_since) {
        spares->held_up_since = now;
    } else {
        unsigned allowance = spares->allowance;
        unsigned doublings = allowance < MOST_DOUBLINGS ? allowance : MOST_DOUBLINGS;
        if (now - spares->held_up_since >= FIRST_PATIENCE << doublings)
            spares->allowance = for_one;
    }
    return found->ration + spares->allowance;
}

static void assign(ramie_worker *spare, int *ration, ramie_time now)
{
    if (!ramie_carrier_assign(spare, (*ration)-- > 0 ? RAMIE_SERVES_ALL : RAMIE_SERVES_WOKEN))
        spare->carrier->needed_at = now;
}

/* One that has a thread if there is any, and NULL past the limit. */
static ramie_worker *find_unused(const ramie_config *config)
{
    uint32_t count = ramie_crew_count(), threadless = count;
    for (uint32_t i = config->workers; i < count; i++) {
        ramie_worker *spare = ramie_crew.all[i];
        if (role_of(spare) == RAMIE_SERVES_NONE && !is_stuck(spare))
            return spare;
        if (!spare->carrier && i < threadless)
            threadless = i;
    }
    return threadless < config->workers + config->max_spares ? ramie_worker_at(threadless) : NULL;
}

void ramie_spares_adjust(ramie_spares *spares, ramie_time now)
{
    const ramie_config *config = ramie_runtime_config();
    census found = take_census(now);
    int ration = ration_with_allowance(spares, &found, now);
    int wanted = found.pinned_idle ? 0 : (int)config->workers - found.starters;

    for (uint32_t i = config->workers, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *spare = ramie_crew.all[i];
        if (role_of(spare) < RAMIE_SERVES_WOKEN || is_stuck(spare))
            continue;
        if (wanted-- > 0)
            assign(spare, &ration, now);
        else
            ramie_carrier_assign(spare, RAMIE_SERVES_NONE);
    }
    bool woken_waits = found.woken_held_up && !found.any_idle;
    for (; wanted > 0 && (woken_waits || (found.fresh_held_up && ration > 0)); wanted--) {
        ramie_worker *spare = find_unused(config);
        if (!spare)
            break;
        assign(spare, &ration, now);
        woken_waits = false;
    }
    if (found.any_idle && (found.woken_held_up || (found.fresh_held_up && found.pinned_idle)))
        ramie_idle_wake_one();
}

/* A spare that is dormant and has no bound fiber can get none. */
static bool can_retire(ramie_worker *spare)
{
    return role_of(spare) == RAMIE_SERVES_NONE &&
           ramie_load(&spare->rest, acquire) == RAMIE_DORMANT &&
           !ramie_load(&spare->bound_count, relaxed);
}

void ramie_spares_retire(ramie_time time)
{
    for (uint32_t i = ramie_runtime_config()->workers, count = ramie_crew_count(); i < count; i++)
        if (can_retire(ramie_crew.all[i]) && ramie_crew.all[i]->carrier->needed_at < time)
            ramie_carrier_retire(ramie_crew.all[i]);
}

bool ramie_spares_linger(void)
{
    for (uint32_t i = ramie_runtime_config()->workers, count = ramie_crew_count(); i < count; i++)
        if (ramie_crew.all[i]->carrier && !ramie_load(&ramie_crew.all[i]->bound_count, relaxed))
            return true;
    return false;
}
