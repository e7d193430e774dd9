/* A monitor whose value is the count of unfinished work. */
#include "sync/monitor.h"

#include <ramie/sync.h>

#include <stdckdint.h>

static_assert(sizeof(ramie_monitor) == sizeof(ramie_wait_group), "it overlays the public struct");

static int64_t pass_at_zero(int64_t count, int64_t)
{
    return count ? RAMIE_BLOCKED : 0;
}

static const ramie_rule finished = RAMIE_RULE("wait group", pass_at_zero);

void ramie_wait_group_add(ramie_wait_group *group, uint32_t count)
{
    ramie_monitor *monitor = ramie_monitor_lock(group);
    if (ckd_add(&monitor->value, monitor->value, count))
        ramie_panic("ramie_wait_group_add: the count overflows");
    ramie_batching_release(&monitor->lock);
}

void ramie_wait_group_done(ramie_wait_group *group)
{
    ramie_monitor *monitor = ramie_monitor_lock(group);
    if (ramie_unlikely(!monitor->value))
        ramie_panic("ramie_wait_group_done: the count is zero");
    if (--monitor->value)
        ramie_batching_release(&monitor->lock);
    else
        ramie_monitor_unlock(monitor);
}

int ramie_wait_group_wait(ramie_wait_group *group, ramie_time deadline)
{
    return ramie_monitor_wait(group, &finished, 0, deadline, RAMIE_WAIT_CANCELLABLE);
}

ramie_case ramie_case_wait_group(ramie_wait_group *group)
{
    return ramie_monitor_case(group, &finished, 0);
}
