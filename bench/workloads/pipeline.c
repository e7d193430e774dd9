/* Items of 64 bytes pass through four stages over channels of capacity 256. Each stage computes on
 * each item for some 100 ns, so a second worker should help.
 *
 * size: 500,000
 * metric: time ns/item
 */
#include "../harness/fibers.h"

enum {
    STAGES = 4,
    CAPACITY = 256,
    STEPS = 100
};

typedef struct item {
    uint64_t number, hash;
    char payload[48];
} item;

static ramie_chan *links[STAGES + 1];

static void *transform(void *stage)
{
    ramie_chan *from = links[bench_integer(stage)], *to = links[bench_integer(stage) + 1];
    for (item it; ramie_chan_recv(from, &it, RAMIE_FOREVER) == 0;) {
        for (int step = 0; step < STEPS; step++)
            it.hash = it.hash * 6364136223846793005U + 1;
        BENCH_CHECK(ramie_chan_send(to, &it, RAMIE_FOREVER) == 0);
    }
    ramie_chan_close(to);
    return NULL;
}

static void *produce(void *size)
{
    for (item it = {}; it.number < (uint64_t)bench_integer(size); it.number++)
        BENCH_CHECK(ramie_chan_send(links[0], &it, RAMIE_FOREVER) == 0);
    ramie_chan_close(links[0]);
    return NULL;
}

static void *workload(void *size)
{
    for (int i = 0; i <= STAGES; i++)
        BENCH_CHECK(ramie_chan_new(&links[i], sizeof(item), CAPACITY) == 0);
    int64_t start = bench_now();
    BENCH_CHECK(ramie_spawn(NULL, produce, size) == 0);
    for (int i = 0; i < STAGES; i++)
        BENCH_CHECK(ramie_spawn(NULL, transform, bench_pointer(i)) == 0);
    uint64_t count = 0;
    for (item it; ramie_chan_recv(links[STAGES], &it, RAMIE_FOREVER) == 0; count++)
        BENCH_CHECK(it.number == count && it.hash != 0);
    bench_report_time("time", start, bench_integer(size));
    BENCH_CHECK(count == (uint64_t)bench_integer(size));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
