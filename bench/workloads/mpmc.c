/* Four producers and four consumers share one channel of capacity 1,024.
 *
 * size: 4,000,000
 * metric: time ns/item
 * target: 3x go
 */
#include "../harness/fibers.h"

enum {
    SIDES = 4,
    CAPACITY = 1024
};

static ramie_chan *items;

static void *produce(void *count)
{
    for (int64_t i = 0; i < bench_integer(count); i++) {
        int64_t item = i;
        BENCH_CHECK(ramie_chan_send(items, &item, RAMIE_FOREVER) == 0);
    }
    return NULL;
}

static void *consume(void *count)
{
    int64_t sum = 0;
    for (int64_t i = 0; i < bench_integer(count); i++) {
        int64_t item;
        BENCH_CHECK(ramie_chan_recv(items, &item, RAMIE_FOREVER) == 0);
        sum += item;
    }
    return bench_pointer(sum);
}

static void *workload(void *size)
{
    int64_t each = bench_share(bench_integer(size), SIDES);
    BENCH_CHECK(ramie_chan_new(&items, sizeof(int64_t), CAPACITY) == 0);
    int64_t start = bench_now();
    for (int i = 0; i < SIDES; i++)
        BENCH_CHECK(ramie_spawn(NULL, produce, bench_pointer(each)) == 0);
    int64_t sum = bench_run_fibers(SIDES, consume, bench_pointer(each));
    bench_report_time("time", start, SIDES * each);
    BENCH_CHECK(sum == SIDES * bench_sum_below(each));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
