/* 10,000 fibers receive from one silent channel, with deadlines of up to 1 ms that all pass.
 *
 * size: 500,000
 * metric: time ns/timeout
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 10000
};

static ramie_chan *silent;

static void *keep_receiving(void *times)
{
    int64_t done = 0;
    for (int64_t item; done < bench_integer(times); done++) {
        int64_t now = bench_now();
        BENCH_CHECK(ramie_chan_recv(silent, &item, now + now % 1000 * 1000) == -ETIMEDOUT);
    }
    return bench_pointer(done);
}

static void *workload(void *size)
{
    BENCH_CHECK(ramie_chan_new(&silent, sizeof(int64_t), 1) == 0);
    int64_t each = bench_share(bench_integer(size), FIBERS), start = bench_now();
    BENCH_CHECK(bench_run_fibers(FIBERS, keep_receiving, bench_pointer(each)) == FIBERS * each);
    bench_report_time("time", start, FIBERS * each);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
