/* A monitor whose value counts all arrivals. A round ends at each multiple of the parties. */
#include "sync/monitor.h"

#include <ramie/sync.h>

static_assert(sizeof(ramie_monitor) == sizeof(ramie_barrier), "it overlays the public struct");

static int64_t pass_from(int64_t arrivals, int64_t round_end)
{
    return arrivals >= round_end ? arrivals : RAMIE_BLOCKED;
}

static const ramie_rule complete = RAMIE_RULE("barrier", pass_from);

int ramie_barrier_init(ramie_barrier *barrier, uint32_t parties)
{
    *(ramie_monitor *)barrier = (ramie_monitor){.parties = parties};
    return parties ? 0 : -EINVAL;
}

/* Returns whether the caller completed the round. */
static bool arrive(ramie_barrier *barrier, int64_t *round_end)
{
    ramie_monitor *monitor = ramie_monitor_lock(barrier);
    if (ramie_unlikely(!monitor->parties))
        ramie_panic("a barrier was used before ramie_barrier_init");
    *round_end = (monitor->value / monitor->parties + 1) * monitor->parties;
    bool last = ++monitor->value == *round_end;
    ramie_monitor_unlock(monitor);
    return last;
}

/* Fails if the round has ended meanwhile, since the others have then counted on the caller. */
static bool withdraw(ramie_barrier *barrier, int64_t round_end)
{
    ramie_monitor *monitor = ramie_monitor_lock(barrier);
    bool in_time = monitor->value < round_end;
    monitor->value -= in_time;
    ramie_batching_release(&monitor->lock);
    return in_time;
}

int ramie_barrier_wait(ramie_barrier *barrier, ramie_time deadline)
{
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    int64_t round_end;
    if (arrive(barrier, &round_end))
        return 1;
    int result =
        ramie_monitor_block(barrier, &complete, round_end, deadline, RAMIE_WAIT_CANCELLABLE);
    return result && withdraw(barrier, round_end) ? result : 0;
}

ramie_case ramie_barrier_arrive(ramie_barrier *barrier)
{
    int64_t round_end;
    arrive(barrier, &round_end);
    return ramie_monitor_case(barrier, &complete, round_end);
}
