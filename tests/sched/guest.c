/* One case a process, for what ends or limits the process, or that a sanitizer would take over.
 * guest.test runs them and checks how each ends. */
#include "support/scenario.h"

#include "sys/guard.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile bool go_on = true;

__attribute__((noinline)) static void *recurse(void *yields)
{
    volatile char frame[48];
    if (yields)
        ramie_yield();
    frame[0] = (char)(go_on && recurse(yields));
    return (void *)(intptr_t)frame[0];
}

static void *yield_for_ever(void *unused)
{
    while (!ramie_cancelled())
        ramie_yield();
    return unused;
}

static void overflow_in(void *(*fn)(void *), void *arg)
{
    CHECK_OK(ramie_spawn_with(NULL, fn, arg,
                              &(ramie_spawn_options){.name = "parser", .stack_size = 64 << 10}));
}

SCENARIO(overflow)
{
    overflow_in(recurse, NULL);
}

SCENARIO(overflow_in_a_switch)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1}));
    CHECK_OK(ramie_spawn(NULL, yield_for_ever, NULL));
    overflow_in(recurse, "yields");
}

static void *use_a_frame_larger_than_the_guard(void *unused)
{
    volatile char frame[512 << 10];
    frame[0] = 1;
    return frame[0] ? unused : NULL;
}

SCENARIO(overflow_by_one_frame)
{
    overflow_in(use_a_frame_larger_than_the_guard, NULL);
}

static char *page;

static void unprotect(int)
{
    mprotect(page, 1, PROT_READ | PROT_WRITE); // NOLINT(bugprone-signal-handler): a system call
}

static void *touch_page(void *unused)
{
    *(volatile char *)page = 7;
    return unused;
}

SCENARIO(wild_pointer)
{
    page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    scenario_join(scenario_spawn(touch_page, NULL));
}

SCENARIO(hosts_handler_still_gets_its_faults)
{
    signal(SIGSEGV, unprotect);
    wild_pointer();
    CHECK_EQ(*page, 7);
}

static void unprotect_with_details(int number, siginfo_t *info, void *)
{
    if (info->si_addr == page)
        unprotect(number);
}

SCENARIO(hosts_handler_still_gets_the_details)
{
    struct sigaction action = {.sa_sigaction = unprotect_with_details, .sa_flags = SA_SIGINFO};
    CHECK_OK(sigaction(SIGSEGV, &action, NULL));
    wild_pointer();
    CHECK_EQ(*page, 7);
}

SCENARIO(a_sent_sigsegv)
{
    scenario_join(scenario_spawn(touch_page, (page = malloc(1))));
    raise(SIGSEGV);
}

SCENARIO(a_shield_that_never_began)
{
    ramie_shield_end();
}

static atomic_long started, finished;

static void *park(void *unused)
{
    started++;
    CHECK_OK(ramie_park(RAMIE_FOREVER));
    finished++;
    return unused;
}

/* Spawns parked fibers, one at a time, until `most` or until one gets no stack. */
static long fill(ramie_fiber **fibers, long most)
{
    for (long count = 0; count < most; count++) {
        /* Another fiber may have found the shortage first. */
        int refusal = ramie_spawn(&fibers[count], park, NULL);
        if (refusal == -ENOMEM)
            return count;
        CHECK_OK(refusal);
        while (started == count) {
            ramie_yield();
            int error = ramie_join(fibers[count], NULL, RAMIE_NOWAIT);
            if (error != -ETIMEDOUT) {
                CHECK_EQ(error, -ENOMEM);
                return count;
            }
        }
    }
    return most;
}

static void drain(ramie_fiber **fibers, long count)
{
    for (long i = 0; i < count; i++) {
        ramie_unpark(fibers[i]);
        scenario_join(fibers[i]);
    }
    CHECK_EQ(finished, count);
}

enum {
    MANY = 200000
};
static ramie_fiber *many[MANY];

static void *fill_and_drain(void *count)
{
    drain(many, *(long *)count = fill(many, MANY));
    return NULL;
}

static long park_many(void)
{
    long count;
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    scenario_join(scenario_spawn(fill_and_drain, &count));
    return count;
}

static long read_number(const char *path)
{
    char text[32] = "";
    FILE *file = fopen(path, "r");
    CHECK(file && fgets(text, sizeof text, file) && !fclose(file));
    return strtol(text, NULL, 10);
}

SCENARIO(many_guarded_fibers)
{
    long count = park_many();
    CHECK(count == MANY || ramie_guards_use_mprotect());
    /* All that address space comes back by itself. */
    while (read_number("/proc/self/statm") * getpagesize() > 2L << 30)
        CHECK_OK(ramie_sleep(10 * RAMIE_MILLISECOND));
}

SCENARIO(many_fibers_under_mprotect)
{
    ramie_guards_force_mprotect();
    long count = park_many(), room = read_number("/proc/sys/vm/max_map_count") / 2;
    CHECK(room > MANY ? count == MANY : count > room - 1000 && count < room);
    if (count < MANY)
        puts("ran out");
}

static atomic_long detached_runs;

static void *count_run(void *unused)
{
    detached_runs++;
    return unused;
}

static void *exhaust_address_space(void *unused)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = (rlim_t)(read_number("/proc/self/statm") * getpagesize() + (200L << 20));
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    /* These lie under all that fill() spawns, so most first run when no stack is left. */
    for (int i = 0; i < 100000; i++)
        CHECK_OK(ramie_spawn(NULL, count_run, NULL));
    long count = fill(many, MANY);
    CHECK(count > 100 && count < 1000);
    CHECK_EQ(ramie_spawn(NULL, count_run, NULL), -ENOMEM);
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    CHECK(detached_runs < 100000);
    drain(many, count);
    while (detached_runs < 100000)
        ramie_yield();
    return scenario_join(scenario_spawn(count_run, unused));
}

SCENARIO(no_address_space)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    scenario_join(scenario_spawn(exhaust_address_space, NULL));
}

static cpu_set_t original;

static void *fork_children(void *descriptors)
{
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (!child) {
            cpu_set_t cpus;
            CHECK(!sched_getaffinity(0, sizeof cpus, &cpus) && CPU_EQUAL(&cpus, &original));
            CHECK_EQ(scenario_count_entries("/proc/self/fd"), (intptr_t)descriptors);
            CHECK(!ramie_in_fiber());
            CHECK_OK(ramie_sleep(1000));
            if (i % 2)
                execl("/bin/true", "true", NULL);
            scenario_join(scenario_spawn(count_run, NULL));
            return NULL;
        }
        int status;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
        CHECK_OK(ramie_sleep(1000));
    }
    return NULL;
}

SCENARIO(fork_from_a_fiber_under_load)
{
    intptr_t descriptors = scenario_count_entries("/proc/self/fd");
    CHECK_OK(sched_getaffinity(0, sizeof original, &original));
    CHECK_OK(ramie_start(&(ramie_config){.no_spares = true}));
    ramie_fiber *load = scenario_spawn(yield_for_ever, NULL);
    scenario_join(scenario_spawn(fork_children, (void *)descriptors));
    CHECK_OK(ramie_cancel_and_join(load, NULL));
}

static long switches_of_other_threads(void)
{
    struct rusage all, own;
    CHECK(!getrusage(RUSAGE_SELF, &all) && !getrusage(RUSAGE_THREAD, &own));
    return all.ru_nvcsw + all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw;
}

/* It ends once no thread of Ramie's has woken for a whole second. */
SCENARIO(an_idle_runtime_falls_silent)
{
    ramie_fiber *parked = scenario_spawn(park, NULL);
    for (long before = -1; before != switches_of_other_threads(); sleep(1))
        before = switches_of_other_threads();
    drain(&parked, 1);
}

SCENARIO(a_mask_of_one_cpu_gives_one_worker)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_OK(sched_setaffinity(0, sizeof one, &one));
    ramie_config settings;
    CHECK_OK(ramie_settings(&settings));
    CHECK_EQ(settings.workers, 1);
}
