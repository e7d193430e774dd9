/* SIZE operations on a tuple space, on keys that never repeat: as first fields, as indexed fields
 * among 1,000 other tuples, under a wildcard, with lifetimes, and in the patterns of waiters.
 * `growth` is the memory gained from the end of the first tenth to the end.
 *
 * size: 100,000,000
 * workers: 2
 * pairs: 1
 * metric: time ns/operation
 * metric: growth KiB
 * target: at most 4,096
 */
#include "spaces.h"

enum {
    RESIDENTS = 1000,
    OPERATIONS_A_ROUND = 8,
    /* Every so many rounds also have a wait and a lifetime. */
    RARELY = 64
};

static ramie_space *space;

static void *await_key(void *key)
{
    TAKE(space, "awaited", bench_integer(key));
    return NULL;
}

static void run_round(int64_t key)
{
    WRITE(space, key);
    TAKE(space, key);
    WRITE(space, "result", key, 0);
    TAKE(space, "result", key - RESIDENTS, RAMIE_ANY);
    WRITE(space, key, key);
    TAKE(space, RAMIE_ANY, key - RESIDENTS);
    if (key % RARELY) {
        WRITE(space, "job", 0, 0, key);
        TAKE(space, "job", RAMIE_ANY, RAMIE_ANY, key);
        return;
    }
    ramie_fiber *waiter = bench_spawn(await_key, bench_pointer(key));
    ramie_yield();
    ramie_write_options options = {.lifetime = 60 * RAMIE_SECOND};
    BENCH_CHECK(
        ramie_space_write_with(space, RAMIE_TUPLE("awaited", key), &options, RAMIE_FOREVER) == 0);
    bench_join(waiter);
}

static void *workload(void *size)
{
    space = bench_space();
    for (int64_t key = -RESIDENTS; key < 0; key++) {
        WRITE(space, "result", key, 0);
        WRITE(space, key, key);
    }
    int64_t rounds = bench_share(bench_integer(size), OPERATIONS_A_ROUND), settled = 0;
    int64_t start = bench_now();
    for (int64_t key = 0; key < rounds; key++) {
        if (key == rounds / 10)
            settled = bench_memory();
        run_round(key);
    }
    bench_report_time("time", start, rounds * OPERATIONS_A_ROUND);
    int64_t gained = bench_memory() - settled;
    /* The runner's figures are above zero. */
    bench_report("growth", gained > 1024 ? (double)gained / 1024 : 1);
    BENCH_CHECK(ramie_space_count(space, RAMIE_ANY) == 2 * RESIDENTS);
    ramie_space_free(space);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
