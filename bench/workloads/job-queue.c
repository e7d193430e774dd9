/* Four fibers write ("job", i) to a tuple space that holds 1,024, and four take them. `lease`
 * leases and acknowledges each.
 *
 * size: 1,000,000
 * metric: take ns/job
 * metric: lease ns/job
 */
#include "spaces.h"

enum {
    SIDES = 4
};

static ramie_space *space;

static void *produce(void *count)
{
    for (int64_t i = 0; i < bench_integer(count); i++)
        WRITE(space, "job", i);
    return NULL;
}

static void *take(void *count)
{
    int64_t sum = 0;
    for (int64_t i = 0, job; i < bench_integer(count); i++, sum += job)
        TAKE(space, "job", &job);
    return bench_pointer(sum);
}

static void *lease(void *count)
{
    int64_t sum = 0;
    for (int64_t i = 0, job; i < bench_integer(count); i++, sum += job) {
        ramie_lease held;
        BENCH_CHECK(ramie_space_lease(space, RAMIE_TUPLE("job", &job), 30 * RAMIE_SECOND, &held,
                                      RAMIE_FOREVER) == 0);
        BENCH_CHECK(ramie_space_acknowledge(space, held.id) == 0);
    }
    return bench_pointer(sum);
}

static void measure(const char *metric, void *(*consume)(void *), int64_t each)
{
    ramie_fiber *producers[SIDES];
    BENCH_CHECK(ramie_space_new_with(&space, &(ramie_space_options){.max_tuples = 1024}) == 0);
    int64_t start = bench_now();
    for (int i = 0; i < SIDES; i++)
        producers[i] = bench_spawn(produce, bench_pointer(each));
    int64_t sum = bench_run_fibers(SIDES, consume, bench_pointer(each));
    bench_report_time(metric, start, SIDES * each);
    BENCH_CHECK(sum == SIDES * bench_sum_below(each));
    for (int i = 0; i < SIDES; i++)
        bench_join(producers[i]);
    ramie_space_free(space);
}

static void *workload(void *size)
{
    measure("take", take, bench_share(bench_integer(size), SIDES));
    measure("lease", lease, bench_share(bench_integer(size), SIDES));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
