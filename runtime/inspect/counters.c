#include "sched/worker.h"

#include <ramie/inspect.h>

#include <inttypes.h>
#include <string.h>

ramie_counters ramie_counters_read(void)
{
    /* Ends before spawns, so that their difference is never negative. */
    ramie_counters counters = {.fibers_ended = ramie_tally_sum(RAMIE_FINISHED)};
    counters.fibers_spawned = ramie_tally_sum(RAMIE_SPAWNED);
    counters.fibers = counters.fibers_spawned - counters.fibers_ended;
    counters.steals = ramie_tally_sum(RAMIE_THEFTS);
    counters.jobs_stolen = ramie_tally_sum(RAMIE_STOLEN);
    counters.worker_sleeps = ramie_tally_sum(RAMIE_SLEEPS);
    counters.timers_fired = ramie_tally_sum(RAMIE_TIMEOUTS);
    counters.descriptor_events = ramie_tally_sum(RAMIE_EVENTS);
    counters.spares_started = ramie_tally_sum(RAMIE_SPARES_STARTED);
    counters.stacks = ramie_stack_list(NULL, 0);
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        /* A glance may catch a ring's ends crossed. */
        int32_t queued = (int32_t)ramie_queues_length(&worker->queues);
        counters.jobs_queued += queued > 0 ? (uint64_t)queued : 0;
        if (ramie_load(&worker->role, relaxed) == RAMIE_RETIRED)
            continue;
        counters.threads++;
        counters.threads_idle += ramie_load(&worker->rest, relaxed) != RAMIE_AWAKE;
        counters.threads_stuck += ramie_load(&worker->stuck, relaxed);
        counters.threads_benched += !ramie_worker_is_spare(worker) &&
                                    ramie_load(&worker->role, relaxed) == RAMIE_SERVES_NONE;
    }
    return counters;
}

int ramie_counters_print(FILE *out)
{
    ramie_counters now = ramie_counters_read();
    const struct {
        const char *name, *help;
        uint64_t value;
    } metrics[] = {
        {"fibers_spawned_total", "Fibers spawned on the workers.", now.fibers_spawned},
        {"fibers_ended_total", "Those that have ended.", now.fibers_ended},
        {"steals_total", "Times that a worker took jobs from another.", now.steals},
        {"jobs_stolen_total", "Fibers, tasks and forks taken so.", now.jobs_stolen},
        {"worker_sleeps_total", "Times that a worker found nothing to do.", now.worker_sleeps},
        {"timers_fired_total", "Sleeps and deadlines that ran out.", now.timers_fired},
        {"descriptor_events_total", "Events taken from epoll.", now.descriptor_events},
        {"spares_started_total", "Threads started for stuck workers.", now.spares_started},
        {"fibers", "Fibers that have not ended.", now.fibers},
        {"jobs_queued", "Jobs in the workers' queues.", now.jobs_queued},
        {"threads", "Threads of workers and spares.", now.threads},
        {"threads_idle", "Those with nothing to run.", now.threads_idle},
        {"threads_stuck", "Those that have been in one job for a tick.", now.threads_stuck},
        {"threads_benched", "Workers without which the program runs faster.", now.threads_benched},
        {"stacks", "Stacks in use or kept for reuse.", now.stacks},
    };
    for (size_t i = 0; i < RAMIE_COUNT_OF(metrics); i++) {
        const char *name = metrics[i].name, *type = strstr(name, "_total") ? "counter" : "gauge";
        if (fprintf(out, "# HELP ramie_%s %s\n# TYPE ramie_%s %s\nramie_%s %" PRIu64 "\n", name,
                    metrics[i].help, name, type, name, metrics[i].value) < 0)
            return -EIO;
    }
    return 0;
}
