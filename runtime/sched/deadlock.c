#include "sched/deadlock.h"

#include "sched/wait.h"

#include <inttypes.h>
#include <string.h>

static void name_fiber(FILE *report, const ramie_fiber *fiber)
{
    fprintf(report, "fiber %" PRIu64, fiber->extra ? fiber->extra->hosting.number : 0);
    if (!*ramie_fiber_name(fiber))
        return;
    fputs(" \"", report);
    for (const char *at = ramie_fiber_name(fiber); *at; at++)
        fputc((unsigned char)*at < ' ' ? '?' : *at, report);
    fputc('"', report);
}

static void describe_case(FILE *report, const ramie_case *c)
{
    fprintf(report, "%s ", c->kind->name);
    if (c->kind == ramie_case_join(NULL, NULL).kind)
        name_fiber(report, c->object);
    else if (!strcmp(c->kind->name, "descriptor"))
        fprintf(report, "%d", (int)(intptr_t)c->object);
    else
        fprintf(report, "%p", c->object);
}

static void describe_wait(FILE *report, const ramie_fiber *fiber)
{
    if (!(ramie_load(&fiber->waiter.word, relaxed) & RAMIE_WAIT_OPEN) || !fiber->wait) {
        fputs(" is ready to run\n", report);
        return;
    }
    bool any = false;
    for (uint32_t i = 0; i < fiber->wait->count; i++) {
        if (!fiber->wait->cases[i].kind)
            continue;
        fputs(any ? " or " : " waits: ", report);
        describe_case(report, &fiber->wait->cases[i]);
        any = true;
    }
    fputs(any ? "\n" : " sleeps\n", report);
}

void ramie_deadlock_report(ramie_host *host, const ramie_simulation *options,
                           const ramie_simulation_outcome *outcome, int status)
{
    FILE *report = options->report;
    fprintf(report, "ramie: %s with seed %" PRIu64 ", after %" PRIu64 " turns and %.9g s\n",
            status == -EDEADLK ? "deadlock" : "no end", options->seed, outcome->turns,
            (double)outcome->elapsed / RAMIE_SECOND);
    for (ramie_fiber_extra *extra = TAILQ_FIRST(&host->fibers); extra;
         extra = TAILQ_NEXT(extra, hosting.link)) {
        fputs("  ", report);
        name_fiber(report, extra->hosting.fiber);
        describe_wait(report, extra->hosting.fiber);
    }
    if (host->holds)
        fprintf(report, "  tasks that have not ended: %zu\n", host->holds);
    fflush(report);
}
