/* Two fibers write and take in one tuple space, each under a first field of its own.
 *
 * size: 10,000,000
 * metric: time ns/pair
 * scaling: 0.556
 */
#include "spaces.h"

static ramie_space *space;
static int64_t pairs_each;

static void *work(void *head)
{
    bench_write_and_take(space, head, pairs_each);
    return NULL;
}

static void *workload(void *size)
{
    space = bench_space();
    pairs_each = bench_share(bench_integer(size), 2);
    int64_t start = bench_now();
    ramie_fiber *left = bench_spawn(work, "left"), *right = bench_spawn(work, "right");
    bench_join(left);
    bench_join(right);
    bench_report_time("time", start, 2 * pairs_each);
    ramie_space_free(space);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
