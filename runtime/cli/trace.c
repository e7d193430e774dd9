/* ramie trace: what a timeline says about workers, delays and long runners. */
#include "cli/command.h"
#include "cli/timeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    RUNNERS_SHOWN = 10
};

/* One job, from its spawn to its last run. */
typedef struct runner {
    const ramie_moment *longest; /* NULL until it has run */
    int64_t total;
    uint64_t runs;
} runner;

typedef struct summary {
    ramie_output delays;               /* an array of int64_t */
    runner leaders[RUNNERS_SHOWN + 1]; /* longest first; the last place is for one that drops out */
} summary;

typedef struct span_text {
    char text[32];
} span_text;

static span_text span(int64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = (double)nanoseconds;
    size_t unit = 0;
    for (; amount >= 1000 && unit + 1 < RAMIE_COUNT_OF(units); unit++)
        amount /= 1000;
    span_text shown;
    (void)snprintf(shown.text, sizeof shown.text, "%.*f %s", unit ? 2 : 0, amount, units[unit]);
    return shown;
}

static void rank(summary *found, runner job)
{
    if (!job.longest)
        return;
    size_t place = RUNNERS_SHOWN;
    for (; place > 0; place--) {
        runner above = found->leaders[place - 1];
        if (above.longest && above.longest->duration >= job.longest->duration)
            break;
        found->leaders[place] = above;
    }
    found->leaders[place] = job;
}

static void summarize(const ramie_moment *moments, size_t count, summary *found)
{
    runner job = {};
    ramie_time queued = -1; /* negative unless the job is known to be queued */
    for (size_t i = 0; i < count; i++) {
        const ramie_moment *now = &moments[i];
        if (now->kind == RAMIE_MOMENT_SPAWN || (i > 0 && now->job != moments[i - 1].job)) {
            rank(found, job);
            job = (runner){};
            queued = -1;
        }
        if (now->kind != RAMIE_MOMENT_RUN) {
            queued = now->time;
            continue;
        }
        int64_t delay = now->time > queued ? now->time - queued : 0;
        if (queued >= 0)
            ramie_output_add(&found->delays, &delay, sizeof delay);
        queued = now->yields ? now->time + now->duration : -1;
        job.runs++;
        job.total += job.total < INT64_MAX - now->duration ? now->duration : 0;
        if (!job.longest || now->duration > job.longest->duration)
            job.longest = now;
    }
    rank(found, job);
}

static void show_workers(const ramie_timeline *timeline)
{
    int64_t length = timeline->last - timeline->first;
    printf("%s traced%s\n\n%-12s %7s %11s %10s %8s\n", span(length).text,
           timeline->is_whole ? "" : "; the file is cut off", "WORKER", "USE", "BUSY", "RUNS",
           "STEALS");
    for (size_t i = 0; i < RAMIE_MOST_TRACKS; i++) {
        const struct ramie_track *track = &timeline->tracks[i];
        if (track->runs || track->steals)
            printf("%-12s %6.1f%% %11s %10" PRIu64 " %8" PRIu64 "\n",
                   *track->name ? track->name : "unnamed",
                   length ? 100 * (double)track->busy / (double)length : 0, span(track->busy).text,
                   track->runs, track->steals);
    }
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

/* Percentiles are by nearest rank. */
static void show_delays(int64_t *delays, size_t count)
{
    static const struct {
        const char *name;
        size_t thousandths;
    } ranks[] = {{"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};
    printf("\nScheduling delay, from a spawn, wake or yield to the run (%zu runs)\n", count);
    if (count == 0)
        return;
    qsort(delays, count, sizeof *delays, ascending);
    for (size_t i = 0; i < RAMIE_COUNT_OF(ranks); i++)
        printf("%-6s %11s\n", ranks[i].name,
               span(delays[(count * ranks[i].thousandths + 999) / 1000 - 1]).text);
}

static void show_leaders(const runner *leaders)
{
    printf("\nLongest runners\n%11s %11s %11s %10s  %-16s %s\n", "LONGEST RUN", "AT", "IN ALL",
           "RUNS", "ID", "NAME");
    for (size_t i = 0; i < RUNNERS_SHOWN && leaders[i].longest; i++) {
        const ramie_moment *run = leaders[i].longest;
        printf("%11s %11s %11s %10" PRIu64 "  %#-16" PRIx64 " %s\n", span(run->duration).text,
               span(run->time).text, span(leaders[i].total).text, leaders[i].runs, run->job,
               run->name);
    }
}

static ramie_exit report(const ramie_timeline *timeline)
{
    summary found = {};
    summarize((const ramie_moment *)(const void *)timeline->moments.data,
              timeline->moments.size / sizeof(ramie_moment), &found);
    bool complete = !found.delays.failed;
    if (complete) {
        show_workers(timeline);
        show_delays((int64_t *)(void *)found.delays.data, found.delays.size / sizeof(int64_t));
        show_leaders(found.leaders);
    }
    ramie_output_free(&found.delays);
    return complete ? RAMIE_EXIT_SUCCESS : ramie_complain("out of memory");
}

static ramie_exit run_trace(int argc, char **argv)
{
    if (getopt_long(argc, argv, "", (struct option[]){{}}, NULL) != -1 || argc - optind != 1)
        return ramie_misused(&ramie_trace_command);
    static ramie_timeline timeline; /* too large for a stack */
    ramie_exit status =
        ramie_timeline_read(&timeline, argv[optind]) ? report(&timeline) : RAMIE_EXIT_ERROR;
    ramie_timeline_free(&timeline);
    return status;
}

const ramie_command ramie_trace_command = {
    .name = "trace",
    .arguments = "FILE",
    .summary = "Summarize a timeline that a program wrote under RAMIE_TRACE=FILE",
    .help = "It shows how busy each worker was, how long runnable fibers waited to run, and\n"
            "which ran longest without a break. FILE may be -, or cut off by a kill.\n",
    .run = run_trace,
};
