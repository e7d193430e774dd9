/* Queued jobs of 20 ms of CPU each: the time beyond the ideal, and the most threads at once, which
 * may be twice the workers and two more. Scale it by 10 for 1,000 jobs.
 *
 * size: 100
 * pairs: 1
 * metric: overrun %
 * target: at most 5
 * metric: threads threads
 * target: at most 4 on 1 workers
 * target: at most 6 on 2 workers
 */
#include <stdatomic.h>
#include <sys/stat.h>

#include "../harness/fibers.h"

#define JOB_NS (20 * RAMIE_MILLISECOND)

static _Atomic int64_t most_threads;

static int64_t cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * RAMIE_SECOND + used.tv_nsec;
}

static void *job(void *)
{
    int64_t until = cpu_time() + JOB_NS;
    /* The folder has a link for each thread, beside its own two. */
    struct stat tasks;
    BENCH_CHECK(stat("/proc/self/task", &tasks) == 0);
    for (int64_t most = most_threads; (int64_t)tasks.st_nlink - 2 > most;)
        atomic_compare_exchange_strong(&most_threads, &most, (int64_t)tasks.st_nlink - 2);
    while (cpu_time() < until)
        ;
    return bench_pointer(1);
}

static void *workload(void *size)
{
    int64_t jobs = bench_integer(size), start = bench_now();
    BENCH_CHECK(bench_run_fibers((int)jobs, job, NULL) == jobs);
    double ideal = (double)(bench_share(jobs, bench_workers()) * JOB_NS);
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.TaintedDiv): a share is at least 1 */
    bench_report("overrun", 100 * ((double)(bench_now() - start) / ideal - 1));
    bench_report("threads", (double)most_threads);
    return NULL;
}

int main(int argc, char **argv)
{
    bench_confine();
    return bench_main(argc, argv, workload);
}
