/* One fiber writes ("job", i) to a tuple space and takes it again.
 *
 * size: 5,000,000
 * metric: time ns/pair
 * target: 128x rinda
 */
#include "spaces.h"

static void *workload(void *size)
{
    ramie_space *space = bench_space();
    int64_t start = bench_now();
    bench_write_and_take(space, "job", bench_integer(size));
    bench_report_time("time", start, bench_integer(size));
    ramie_space_free(space);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
