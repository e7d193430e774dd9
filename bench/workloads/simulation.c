/* The deterministic scheduler tries seeds on ten fibers that sleep for hours and share a mutex.
 *
 * size: 5,000
 * workers: 1
 * metric: time µs/seed
 * metric: turn ns/turn
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 10,
    ROUNDS = 10
};

static ramie_mutex mutex;

static void *count_hours(void *count)
{
    for (int i = 0; i < ROUNDS; i++) {
        BENCH_CHECK(ramie_sleep(3600 * RAMIE_SECOND) == 0);
        ramie_mutex_lock(&mutex);
        ++*(int64_t *)count;
        ramie_mutex_unlock(&mutex);
    }
    return NULL;
}

static void *run_fibers(void *count)
{
    return bench_pointer(bench_run_fibers(FIBERS, count_hours, count));
}

int main(int argc, char **argv)
{
    int64_t seeds = bench_size(argc, argv), count = 0, turns = 0, start = bench_now();
    for (int64_t seed = 0; seed < seeds; seed++) {
        ramie_simulation_outcome outcome;
        BENCH_CHECK(ramie_simulate(run_fibers, &count, &(ramie_simulation){.seed = (uint64_t)seed},
                                   &outcome) == 0);
        turns += (int64_t)outcome.turns;
    }
    BENCH_CHECK(count == seeds * FIBERS * ROUNDS);
    bench_report_time("time", start, seeds * 1000);
    bench_report_time("turn", start, turns);
    return EXIT_SUCCESS;
}
