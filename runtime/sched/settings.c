#include "sched/settings.h"

#include "sys/quota.h"
#include "sys/stack.h"
#include "sys/topology.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_SPARES = 256
};

/* Returns 0 if it is unset or blank. The caller may not see the error, so this prints it. */
static int workers_from_environment(void)
{
    static const char blank[] = " \t\r\n";
    const char *text = getenv("RAMIE_WORKERS");
    if (!text || !text[strspn(text, blank)])
        return 0;
    char *rest;
    long count = strtol(text, &rest, 10);
    if (!rest[strspn(rest, blank)] && count >= 1 && count <= RAMIE_MAX_WORKERS)
        return (int)count;
    ramie_warn("RAMIE_WORKERS is \"%s\", not a whole number from 1 to %d", text, RAMIE_MAX_WORKERS);
    return -EINVAL;
}

static unsigned smaller(unsigned first, unsigned second)
{
    return first < second ? first : second;
}

int ramie_settings_resolve(ramie_config *settings)
{
    if (settings->workers > RAMIE_MAX_WORKERS || settings->max_spares > RAMIE_MAX_SPARES ||
        settings->stack_size > RAMIE_MAX_STACK_SIZE)
        return -EINVAL;
    int workers = settings->workers ? (int)settings->workers : workers_from_environment();
    if (workers < 0)
        return workers;
    int cpus = ramie_topology_load(settings->cpus);
    if (cpus < 0)
        return cpus;

    settings->workers =
        workers ? (unsigned)workers
                : smaller(smaller((unsigned)cpus, ramie_cpu_quota("")), RAMIE_MAX_WORKERS);
    settings->cpus = ramie_topology_cpus();
    settings->stack_size = (size_t)1
                           << (settings->stack_size ? ramie_stack_order(settings->stack_size)
                                                    : RAMIE_DEFAULT_STACK_ORDER);
    if (settings->no_spares)
        settings->max_spares = 0;
    else if (!settings->max_spares)
        settings->max_spares = DEFAULT_SPARES;
    return cpus;
}
