/* One consumer selects over four channels of capacity 16, each with a producer of its own.
 *
 * size: 2,000,000
 * metric: time ns/item
 * target: 2x go
 */
#include "../harness/fibers.h"

enum {
    PRODUCERS = 4,
    CAPACITY = 16
};

static int64_t each;

static void *produce(void *channel)
{
    for (int64_t i = 0; i < each; i++)
        BENCH_CHECK(ramie_chan_send(channel, &i, RAMIE_FOREVER) == 0);
    return NULL;
}

static void *workload(void *size)
{
    each = bench_share(bench_integer(size), PRODUCERS);
    ramie_case cases[PRODUCERS];
    int64_t item;
    int64_t start = bench_now();
    for (int i = 0; i < PRODUCERS; i++) {
        ramie_chan *channel;
        BENCH_CHECK(ramie_chan_new(&channel, sizeof item, CAPACITY) == 0);
        BENCH_CHECK(ramie_spawn(NULL, produce, channel) == 0);
        cases[i] = ramie_case_recv(channel, &item);
    }
    int64_t sum = 0;
    for (int64_t i = 0; i < PRODUCERS * each; i++) {
        BENCH_CHECK(ramie_select(cases, PRODUCERS, RAMIE_FOREVER) >= 0);
        sum += item;
    }
    bench_report_time("time", start, PRODUCERS * each);
    BENCH_CHECK(sum == PRODUCERS * bench_sum_below(each));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
