#include "sched/host.h"
#include "sched/wait.h"
#include "sys/clock.h"

#include <stdckdint.h>

ramie_time ramie_now(void)
{
    const ramie_host *host = ramie_this_thread()->host;
    return ramie_unlikely(host) && host->hooks.now ? host->hooks.now(host->context) : ramie_clock();
}

ramie_time ramie_after(int64_t ns)
{
    ramie_time deadline;
    if (ckd_add(&deadline, ramie_now(), ns))
        return RAMIE_FOREVER;
    return deadline > RAMIE_NOWAIT ? deadline : RAMIE_NOWAIT;
}

int ramie_sleep_until(ramie_time deadline)
{
    /* Even the shortest sleep is a wait: it lets others run, and notices cancellation. */
    int result = ramie_wait_cases(NULL, 0, deadline > RAMIE_NOWAIT ? deadline : RAMIE_NOWAIT + 1,
                                  RAMIE_WAIT_CANCELLABLE);
    return result == -ETIMEDOUT ? 0 : result;
}

int ramie_sleep(int64_t ns)
{
    return ramie_sleep_until(ramie_after(ns));
}
