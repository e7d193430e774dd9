/* Jobs through a reliable queue from 100 fibers, for store-jobs and its peer. The program defines
 * the two functions below; `fiber` is from 0 to 99. */
#ifndef BENCH_JOB_QUEUE_H
#define BENCH_JOB_QUEUE_H

#include "../harness/fibers.h"

#define PAYLOAD "/var/spool/video/incoming/000000.mp4"

enum {
    FIBERS = 100
};

static void put_job(int fiber, int64_t job);
/* Waits for a job, holds it, acknowledges it, and returns its number. */
static int64_t do_job(int fiber);

static int64_t share;
static enum {
    CYCLE,
    FLOW,
    FILL,
    DRAIN
} phase;

static void *serve(void *index)
{
    int fiber = (int)bench_integer(index);
    bool puts = phase == CYCLE || phase == FILL || (phase == FLOW && fiber % 2);
    bool does = phase == CYCLE || !puts;
    int64_t count = phase == FLOW ? 2 * share : share, sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (puts)
            put_job(fiber, (phase == FLOW ? fiber / 2 : fiber) * count + i);
        if (does)
            sum += do_job(fiber);
    }
    return bench_pointer(sum);
}

static void run_phase(void)
{
    ramie_fiber *fibers[FIBERS];
    for (int i = 0; i < FIBERS; i++)
        fibers[i] = bench_spawn(serve, bench_pointer(i));
    int64_t sum = 0;
    for (int i = 0; i < FIBERS; i++)
        sum += bench_join(fibers[i]);
    BENCH_CHECK(sum == (phase == FILL ? 0 : bench_sum_below(FIBERS * share)));
}

static void run_phases(int64_t jobs)
{
    static const char *const metrics[] = {[CYCLE] = "cycle", [FLOW] = "flow", [DRAIN] = "backlog"};
    share = bench_share(jobs, FIBERS);
    int64_t start = bench_now();
    for (phase = CYCLE; phase <= DRAIN; phase++) {
        run_phase();
        if (metrics[phase]) {
            bench_report_time(metrics[phase], start, FIBERS * share);
            start = bench_now();
        }
    }
}

#endif
