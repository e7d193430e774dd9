#include "sched/deadlock.h"

#include "inspect/describe.h"
#include "inspect/peek.h"

#include <inttypes.h>
#include <stdlib.h>

static void report_fiber(FILE *report, const ramie_fiber *fiber)
{
    ramie_sighting seen = {.title = ramie_describe_fiber(fiber)};
    if (ramie_load(&fiber->waiter.word, relaxed) & RAMIE_WAIT_OPEN && fiber->wait)
        ramie_describe_wait(&seen, fiber->wait);
    fprintf(report, "  %s %s%s\n", seen.title ? seen.title : "fiber",
            seen.awaited ? "waits: " : "is ready to run", seen.awaited ? seen.awaited : "");
    free(seen.title);
    free(seen.awaited);
}

void ramie_deadlock_report(ramie_host *host, const ramie_simulation *options,
                           const ramie_simulation_outcome *outcome, int status)
{
    FILE *report = options->report;
    fprintf(report, "ramie: %s with seed %" PRIu64 ", after %" PRIu64 " turns and %.9g s\n",
            status == -EDEADLK ? "deadlock" : "no end", options->seed, outcome->turns,
            (double)outcome->elapsed / RAMIE_SECOND);
    ramie_peeks_directly = true;
    for (ramie_fiber_extra *extra = TAILQ_FIRST(&host->fibers); extra;
         extra = TAILQ_NEXT(extra, hosting.link))
        report_fiber(report, extra->hosting.fiber);
    ramie_peeks_directly = false;
    if (host->holds)
        fprintf(report, "  tasks that have not ended: %zu\n", host->holds);
    fflush(report);
}
