#include "sched/carrier.h"

#include "sched/overflow.h"
#include "sched/poller.h"
#include "sched/runtime.h"
#include "sys/kernel_thread.h"
#include "sys/topology.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* Fibers run the host's code, and the processes that it starts inherit this mask. */
static sigset_t hosts_signals;

void ramie_carriers_prepare(void)
{
    pthread_sigmask(SIG_SETMASK, NULL, &hosts_signals);
    sigdelset(&hosts_signals, SIGSEGV);
}

void ramie_thread_take_hosts_signals(void)
{
    pthread_sigmask(SIG_SETMASK, &hosts_signals, NULL);
}

static void *carry(void *arg)
{
    ramie_worker *worker = arg;
    const ramie_config *config = ramie_runtime_config();
    bool spare = ramie_worker_is_spare(worker);
    ramie_store(&worker->carrier->id, gettid(), relaxed);
    /* Release: pairs with the watchdog, which ends before any pinned worker's thread does. */
    ramie_store(&worker->carrier->pace, &ramie_this_thread()->pace, release);
    ramie_runtime_enlist();
    if (spare || config->no_pinning)
        ramie_topology_unpin();
    else
        ramie_topology_pin(worker->index, config->workers);
    if (spare)
        ramie_thread_ask_short_slice();
    ramie_overflow_watch();
    ramie_thread_take_hosts_signals();
    ramie_worker_run(worker);
    return NULL;
}

static void forget(ramie_worker *worker)
{
    ramie_store(&worker->role, RAMIE_RETIRED, relaxed);
    /* The alarm passes over the timers of a worker that is awake; see minds_its_timers(). */
    ramie_store(&worker->rest, RAMIE_DORMANT, seq_cst);
    ramie_poller_alarm(ramie_load(&worker->timers.earliest, relaxed));
    ramie_store(&worker->stuck, false, relaxed);
    ramie_free(worker->carrier, sizeof *worker->carrier);
    worker->carrier = NULL;
}

int ramie_carrier_assign(ramie_worker *worker, ramie_role role)
{
    /* Release: pairs with the root's load, after it has taken its mail. */
    if (ramie_exchange(&worker->role, role, release) == role)
        return 0;
    if (worker->carrier) {
        ramie_worker_alert(worker);
        return 0;
    }
    char name[16];
    snprintf(name, sizeof name, "ramie-%s%hu", ramie_worker_is_spare(worker) ? "s" : "w",
             worker->index);
    ramie_store(&worker->attention, 0, relaxed);
    ramie_store(&worker->rest, RAMIE_AWAKE, relaxed);
    worker->carrier = ramie_alloc_zeroed(sizeof *worker->carrier);
    int error = worker->carrier ? ramie_thread_start(&worker->carrier->thread, name, carry, worker)
                                : -ENOMEM;
    if (error)
        forget(worker);
    else if (ramie_worker_is_spare(worker))
        ramie_tally_add(NULL, RAMIE_SPARES_STARTED, 1);
    return error;
}

void ramie_carrier_retire(ramie_worker *worker)
{
    if (!worker->carrier)
        return;
    pthread_t thread = worker->carrier->thread;
    ramie_carrier_assign(worker, RAMIE_RETIRED);
    pthread_join(thread, NULL);
    forget(worker);
}
