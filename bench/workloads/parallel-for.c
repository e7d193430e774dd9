/* A parallel loop fills an array and a parallel reduction sums it, on even and on skewed work.
 *
 * size: 1,000,000
 * metric: even ns/index
 * scaling: 0.55
 * metric: ramp ns/index
 * scaling: 0.55
 * metric: cluster ns/index
 * scaling: 0.55
 * metric: small ns/index
 * flags: -O3
 */
#include "../harness/fibers.h"
#include "../kernels/loops.h"

static int fill_body(void *job, size_t begin, size_t end, void *)
{
    fill_range(job, begin, end);
    return 0;
}

static void fill(const loop *job)
{
    BENCH_CHECK(ramie_parallel_for(job->count, fill_body, (void *)job, NULL) == 0);
}

static int sum_body(void *job, size_t begin, size_t end, void *total, void *)
{
    *(uint64_t *)total += sum_range(job, begin, end);
    return 0;
}

static void add(void *, void *total, void *later)
{
    *(uint64_t *)total += *(uint64_t *)later;
}

static uint64_t sum(const loop *job)
{
    uint64_t zero = 0, total;
    ramie_reduction reduction = {sizeof total, &zero, sum_body, add};
    BENCH_CHECK(ramie_parallel_reduce(job->count, &reduction, (void *)job, &total, NULL) == 0);
    return total;
}

static void *workload(void *size)
{
    time_all_loops(bench_integer(size));
    return NULL;
}

int main(int argc, char **argv)
{
    bench_confine();
    return bench_main(argc, argv, workload);
}
