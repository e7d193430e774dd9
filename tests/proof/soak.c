/* `./dev soak [MINUTES]`: traffic over every route, two at a time, on four workers for each CPU.
 *
 * The parent process stops and continues the child at random, and has it dump its fibers if a round
 * takes a minute. Between rounds the child checks that descriptors and memory have not grown. */
#include "proof/traffic.h"
#include "support/scenario.h"

#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma weak mallctl

#define HANG (60 * RAMIE_SECOND)
enum {
    ROUNDS_A_START = 26,
    ALLOWED_GROWTH = 1 << 20
};

static struct progress {
    atomic_long rounds, calls;
} *progress;

static void *run_one(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    progress->calls +=
        traffic_run((traffic){.kind = &route_kinds[(uintptr_t)seed % route_kind_count],
                              .seed = (uintptr_t)seed,
                              .items = scenario_size(1000),
                              .actors = 8,
                              .stormy = scenario_random(&random, 3)});
    return NULL;
}

/* Bytes that are allocated; 0 under a sanitizer, whose own leak check runs at the end. */
static size_t heap_in_use(void)
{
    size_t allocated = 0, size = sizeof allocated;
    uint64_t epoch = 1;
    if (mallctl) {
        CHECK_OK(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0));
        CHECK_OK(mallctl("epoch", NULL, NULL, &epoch, sizeof epoch));
        CHECK_OK(mallctl("stats.allocated", &allocated, &size, NULL, 0));
    }
    return allocated;
}

static void run_rounds(uint64_t *seed)
{
    cpu_set_t cpus;
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    /* Now and then one for each CPU, which are pinned, or a single one. */
    unsigned shares[] = {4, 4, 1, 0},
             workers = shares[*seed / 2 / ROUNDS_A_START % 4] * (unsigned)CPU_COUNT(&cpus);
    CHECK_OK(ramie_start(&(ramie_config){.workers = workers ? workers : 1}));
    for (int round = 0; round < ROUNDS_A_START; round++, progress->rounds++) {
        pthread_t other;
        CHECK_OK(pthread_create(&other, NULL, run_one, (void *)(*seed + 1 + round % 6 * 2)));
        run_one((void *)*seed);
        pthread_join(other, NULL);
        *seed += 2;
    }
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(ramie_counters_read().stacks, 0);
}

/* The runtime keeps a little for the most spares and threads that it has seen at once, so the least
 * of the last quarter is compared with the most of the first. */
static void soak_until(ramie_time end)
{
    CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    CHECK_OK(ramie_dump_on_signal(SIGQUIT));
    int descriptors = scenario_count_entries("/proc/self/fd");
    uint64_t seed = scenario_seed(0);
    ramie_time quarter = (end - ramie_now()) / 4;
    size_t early = 0, late = SIZE_MAX;
    for (bool last = false; !last;) {
        bool first = !early || ramie_now() < end - 3 * quarter;
        run_rounds(&seed);
        CHECK_EQ(scenario_count_entries("/proc/self/fd"), descriptors);
        size_t heap = heap_in_use();
        last = ramie_now() >= end;
        early = first && heap > early ? heap : early;
        late = ramie_now() >= end - quarter && heap < late ? heap : late;
    }
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    printf("heap between starts: %zu KiB early, %zu KiB late; peak resident %ld KiB\n", early >> 10,
           late >> 10, usage.ru_maxrss);
    CHECK(late <= early + ALLOWED_GROWTH);
}

static int harass(pid_t child)
{
    uint64_t random = scenario_seed(1);
    long stops = 0, rounds = 0;
    int status;
    for (ramie_time moved = ramie_now(); !waitpid(child, &status, WNOHANG); stops++) {
        usleep((useconds_t)scenario_random(&random, 200000));
        kill(child, SIGSTOP);
        usleep((useconds_t)scenario_random(&random, 10000));
        kill(child, SIGCONT);
        if (rounds != progress->rounds) {
            rounds = progress->rounds;
            moved = ramie_now();
        } else if (ramie_now() - moved > HANG) {
            fprintf(stderr, "round %ld hangs\n", rounds);
            kill(child, SIGQUIT);
            sleep(5);
            kill(child, SIGKILL);
        }
    }
    printf("%ld rounds, %ld puts and gets, %ld stops\n", progress->rounds, progress->calls, stops);
    return status;
}

SCENARIO(soak)
{
    const char *minutes = getenv("RAMIE_SOAK_MINUTES");
    char *rest = "";
    double length = minutes ? strtod(minutes, &rest) : 0;
    if (*rest || !(length >= 0 && length < 1e6))
        scenario_fail(__FILE__, __LINE__, "\"%s\" is not a number of minutes", minutes);
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    CHECK(progress != MAP_FAILED && child >= 0);
    if (child)
        CHECK_OK(harass(child));
    else
        soak_until(ramie_after((int64_t)(length * 60e9)));
}
