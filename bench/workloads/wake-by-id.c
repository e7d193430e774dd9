/* Many fibers each wait for a tuple with their own id. One at a time, in random order, a fiber is
 * written to, answers, and waits again. `ratio` is the cost among SIZE over the cost among 100.
 *
 * size: 100,000
 * workers: 1
 * pairs: 3
 * metric: few ns/wake
 * metric: many ns/wake
 * metric: ratio times
 * target: at most 5
 */
#include "spaces.h"

enum {
    WAKES = 200000
};

static ramie_space *space;

static void *serve(void *number)
{
    int64_t id = bench_integer(number);
    do
        WRITE(space, "ready", id);
    while (ramie_space_take(space, RAMIE_TUPLE("wake", id), RAMIE_FOREVER) == 0);
    return NULL;
}

static double cost_among(int64_t count)
{
    space = bench_space();
    ramie_fiber **fibers = calloc((size_t)count, sizeof(ramie_fiber *));
    BENCH_CHECK(fibers != NULL);
    for (int64_t id = 0; id < count; id++) {
        fibers[id] = bench_spawn(serve, bench_pointer(id));
        TAKE(space, "ready", RAMIE_ANY);
    }
    int64_t *order = bench_shuffled(count), start = bench_now();
    for (int64_t i = 0; i < WAKES; i++) {
        int64_t woken;
        WRITE(space, "wake", order[i % count]);
        TAKE(space, "ready", &woken);
        BENCH_CHECK(woken == order[i % count]);
    }
    double cost = (double)(bench_now() - start) / WAKES;
    ramie_space_close(space);
    for (int64_t id = 0; id < count; id++)
        bench_join(fibers[id]);
    ramie_space_free(space);
    free(order);
    free(fibers);
    return cost;
}

static void *workload(void *size)
{
    double few = cost_among(100), many = cost_among(bench_integer(size));
    bench_report("few", few);
    bench_report("many", many);
    bench_report("ratio", many / few);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
