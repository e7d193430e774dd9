/* 100 fibers write, lease and acknowledge jobs in a space on Redis. In a cycle each does all three
 * in turn; in a flow half of them write while the others work; a backlog is written whole and then
 * worked off.
 *
 * size: 20,000
 * largest: 1,000,000
 * driver: redis
 * libraries: ramie-remote
 * metric: cycle ns/job
 * target: 1x redis-list
 * metric: flow ns/job
 * target: 1x redis-list
 * metric: backlog ns/job
 * target: 1x redis-list
 */
#include "job_queue.h"

#include <ramie/remote.h>

static ramie_space *space;

static void put_job(int, int64_t job)
{
    BENCH_CHECK(ramie_space_write(space, RAMIE_TUPLE("job", job, PAYLOAD), RAMIE_FOREVER) == 0);
}

static int64_t do_job(int)
{
    int64_t job;
    ramie_lease lease;
    BENCH_CHECK(ramie_space_lease(space, RAMIE_TUPLE("job", &job, RAMIE_ANY), 30 * RAMIE_SECOND,
                                  &lease, RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_space_acknowledge(space, lease.id) == 0);
    return job;
}

static void *workload(void *size)
{
    char url[64];
    (void)snprintf(url, sizeof url, "redis://127.0.0.1:%d",
                   (int)bench_parse_count(getenv("STORE_PORT")));
    BENCH_CHECK(ramie_space_connect(&space, url) == 0);
    run_phases(bench_integer(size));
    BENCH_CHECK(ramie_space_count(space, RAMIE_ANY) == 0);
    ramie_space_free(space);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
