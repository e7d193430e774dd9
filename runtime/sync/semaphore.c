/* A monitor whose value is the stock of permits. */
#include "sync/monitor.h"

#include <ramie/sync.h>

static_assert(sizeof(ramie_monitor) == sizeof(ramie_semaphore), "it overlays the public struct");

static int64_t take_permits(int64_t stock, int64_t permits)
{
    return stock >= permits ? stock - permits : RAMIE_BLOCKED;
}

static const ramie_rule acquire = RAMIE_RULE("semaphore", take_permits);

void ramie_semaphore_init(ramie_semaphore *semaphore, uint32_t permits)
{
    *(ramie_monitor *)semaphore = (ramie_monitor){.value = permits};
}

int ramie_semaphore_acquire(ramie_semaphore *semaphore, uint32_t permits, ramie_time deadline)
{
    return ramie_monitor_wait(semaphore, &acquire, permits, deadline, RAMIE_WAIT_CANCELLABLE);
}

int ramie_semaphore_release(ramie_semaphore *semaphore, uint32_t permits)
{
    ramie_monitor *monitor = ramie_monitor_lock(semaphore);
    bool fits = monitor->value + permits <= UINT32_MAX;
    if (fits)
        monitor->value += permits;
    ramie_monitor_unlock(monitor);
    return fits ? 0 : -EOVERFLOW;
}

uint32_t ramie_semaphore_available(ramie_semaphore *semaphore)
{
    return (uint32_t)ramie_monitor_value(semaphore);
}

ramie_case ramie_case_acquire(ramie_semaphore *semaphore, uint32_t permits)
{
    return ramie_monitor_case(semaphore, &acquire, permits);
}
