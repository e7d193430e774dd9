/* An ordered map with 16 items in flight: of some 2 microseconds each, of skewed cost, and tiny.
 *
 * size: 40,000
 * metric: even ns/item
 * metric: skewed ns/item
 * metric: tiny ns/item
 */
#include "../harness/fibers.h"
#include "../kernels/stream.h"

static int read_stage(void *job, void *next)
{
    return read_item(job, next);
}

static int map_stage(void *job, void *next, void *)
{
    map_item(job, next);
    return 0;
}

static int write_stage(void *job, void *next)
{
    write_item(job, next);
    return 0;
}

static void run_stream(stream *job)
{
    ramie_pipeline stages = {sizeof(item), IN_FLIGHT, read_stage, map_stage, write_stage, NULL};
    BENCH_CHECK(ramie_parallel_map(&stages, job, NULL) == 0);
}

static void *workload(void *size)
{
    time_all_streams(bench_integer(size));
    return NULL;
}

int main(int argc, char **argv)
{
    bench_confine();
    return bench_main(argc, argv, workload);
}
