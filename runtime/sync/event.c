/* A monitor whose value is 1 while the event is set. */
#include "sync/monitor.h"

#include <ramie/sync.h>

static_assert(sizeof(ramie_monitor) == sizeof(ramie_event), "it overlays the public struct");

static int64_t pass_if_set(int64_t set, int64_t)
{
    return set ? set : RAMIE_BLOCKED;
}

static const ramie_rule happened = RAMIE_RULE("event", pass_if_set);

static void assign(ramie_event *event, bool set)
{
    ramie_monitor *monitor = ramie_monitor_lock(event);
    monitor->value = set;
    ramie_monitor_unlock(monitor);
}

void ramie_event_set(ramie_event *event)
{
    assign(event, true);
}

void ramie_event_reset(ramie_event *event)
{
    assign(event, false);
}

bool ramie_event_is_set(ramie_event *event)
{
    return ramie_monitor_value(event);
}

int ramie_event_wait(ramie_event *event, ramie_time deadline)
{
    return ramie_monitor_wait(event, &happened, 0, deadline, RAMIE_WAIT_CANCELLABLE);
}

ramie_case ramie_case_event(ramie_event *event)
{
    return ramie_monitor_case(event, &happened, 0);
}
