/* Jobs are written to and taken from a connected space, whose server is in the same process: by 100
 * fibers, by one fiber, and by the main thread. For `batched` that thread writes, leases and
 * acknowledges 100 at a time.
 *
 * size: 100,000
 * libraries: ramie-remote
 * metric: many ns/job
 * metric: one ns/job
 * metric: thread ns/job
 * metric: batched ns/job
 */
#include "../harness/fibers.h"

enum {
    FIBERS = 100,
    BATCH = 100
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

static void work_batch(void)
{
    ramie_value fields[BATCH][2];
    ramie_fields jobs[BATCH];
    ramie_lease leases[BATCH];
    ramie_tuple *tuples[BATCH];
    int results[BATCH];
    for (int i = 0; i < BATCH; i++) {
        fields[i][0] = ramie_string("job");
        fields[i][1] = ramie_integer(i);
        jobs[i] = ramie_list(fields[i], 2);
    }
    BENCH_CHECK(ramie_space_write_many(space, jobs, BATCH, RAMIE_FOREVER) == BATCH);
    BENCH_CHECK(ramie_space_lease_many(space, RAMIE_TUPLE("job", RAMIE_ANY), 60 * RAMIE_SECOND,
                                       leases, tuples, BATCH, RAMIE_FOREVER) == BATCH);
    for (int i = 0; i < BATCH; i++) {
        BENCH_CHECK(ramie_tuple_field(tuples[i], 1)->as.integer == i);
        ramie_tuple_free(tuples[i]);
    }
    BENCH_CHECK(ramie_space_acknowledge_many(space, leases, BATCH, results) == BATCH);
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
    start = bench_now();
    for (int64_t i = 0; i < jobs_each; i++)
        work_batch();
    bench_report_time("batched", start, jobs_each * BATCH);

    ramie_space_free(space);
    BENCH_CHECK(ramie_service_drain(service, RAMIE_FOREVER) == 0);
    ramie_space_free(served);
    return 0;
}
