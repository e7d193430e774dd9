/* The memory of a parked fiber, with its handle and page tables.
 *
 * size: 1,000,000
 * largest: 1,000,000
 * workers: 1
 * pairs: 1
 * metric: memory B/fiber
 * target: at most 5,120
 */
#include <stdatomic.h>

#include "../harness/fibers.h"

static _Atomic int64_t started;

static void *park(void *)
{
    atomic_fetch_add(&started, 1);
    return bench_pointer(ramie_park(RAMIE_FOREVER));
}

static void *workload(void *size)
{
    int64_t count = bench_integer(size);
    int64_t before = bench_memory();
    ramie_fiber **fibers = calloc((size_t)count, sizeof(ramie_fiber *));
    BENCH_CHECK(fibers != NULL);
    for (int64_t i = 0; i < count; i++)
        fibers[i] = bench_spawn(park, NULL);
    while (atomic_load(&started) < count)
        ramie_yield();
    bench_report_memory(before, count);

    for (int64_t i = 0; i < count; i++) {
        ramie_cancel(fibers[i]);
        BENCH_CHECK(bench_join(fibers[i]) == -ECANCELED);
    }
    free(fibers);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
