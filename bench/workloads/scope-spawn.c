/* As spawn, with each batch in a scope.
 *
 * size: 1,000,000
 * peers: spawn
 * metric: time ns/fiber
 * target: 2x tokio
 */
#include "../harness/fibers.h"

enum {
    BATCH = 1000
};

static int count(void *runs)
{
    ++*(int64_t *)runs;
    return 0;
}

static void *workload(void *size)
{
    int64_t batches = bench_share(bench_integer(size), BATCH);
    int64_t runs[BATCH] = {};
    int64_t start = bench_now();
    for (int64_t batch = 0; batch < batches; batch++) {
        ramie_scope *scope;
        BENCH_CHECK(ramie_scope_open(&scope, NULL) == 0);
        for (int i = 0; i < BATCH; i++)
            BENCH_CHECK(ramie_scope_spawn(scope, count, &runs[i]) == 0);
        BENCH_CHECK(ramie_scope_close(scope) == 0);
    }
    bench_report_time("time", start, batches * BATCH);
    for (int i = 0; i < BATCH; i++)
        BENCH_CHECK(runs[i] == batches);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
