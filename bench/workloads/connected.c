/* Jobs are written to and taken from a connected space, whose server is in the same process: by 100
 * fibers, by one fiber, and by the main thread.
 *
 * size: 100,000
 * libraries: ramie-remote
 * metric: many ns/job
 * metric: one ns/job
 * metric: thread ns/job
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 100
};

static ramie_space *space;
static int64_t jobs_each;

static void *write_and_take(void *queue)
{
    for (int64_t i = 0; i < jobs_each; i++) {
        int64_t taken;
        BENCH_CHECK(ramie_space_write(space, RAMIE_TUPLE((intptr_t)queue, i), RAMIE_FOREVER) == 0);
        BENCH_CHECK(ramie_space_take(space, RAMIE_TUPLE((intptr_t)queue, &taken), RAMIE_FOREVER) ==
                    0);
        BENCH_CHECK(taken == i);
    }
    return NULL;
}

static void time_fibers(const char *metric, int count)
{
    ramie_fiber *fibers[FIBERS];
    int64_t start = bench_now();
    for (intptr_t i = 0; i < count; i++)
        BENCH_CHECK(ramie_spawn(&fibers[i], write_and_take, (void *)i) == 0);
    for (int i = 0; i < count; i++)
        BENCH_CHECK(ramie_join(fibers[i], NULL, RAMIE_FOREVER) == 0);
    bench_report_time(metric, start, count * jobs_each);
}

int main(int argc, char **argv)
{
    jobs_each = bench_share(bench_size(argc, argv), FIBERS);
    ramie_space *served;
    ramie_service *service;
    const char *url;
    BENCH_CHECK(ramie_space_new(&served) == 0);
    BENCH_CHECK(ramie_service_new(&service, served, NULL, NULL) == 0);
    BENCH_CHECK(ramie_service_listen(service, "ramie://127.0.0.1:0", &url, NULL) == 0);
    BENCH_CHECK(ramie_space_connect(&space, url) == 0);

    time_fibers("many", FIBERS);
    time_fibers("one", 1);
    int64_t start = bench_now();
    write_and_take(NULL);
    bench_report_time("thread", start, jobs_each);

    ramie_space_free(space);
    BENCH_CHECK(ramie_service_drain(service, RAMIE_FOREVER) == 0);
    ramie_space_free(served);
    return 0;
}
