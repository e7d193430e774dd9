/* Where a call parks and where it must not, what stays the fiber's, and parking under a host. */
#include "auto/beside.h"
#include "auto/poll_host.h"
#include "sched/case.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>

static int fds[2];

static void *tick(void *ticks)
{
    for (; !ramie_cancelled(); ramie_yield())
        ++*(atomic_int *)ticks;
    return NULL;
}

/* Whether a fiber on the caller's thread got to run during call(). */
static bool lets_others_run(void (*call)(void))
{
    atomic_int ticks = 0;
    ramie_fiber *ticker = spawn_beside(tick, &ticks);
    while (!ticks)
        ramie_yield();
    int before = ticks;
    call();
    bool ran = ticks != before;
    CHECK_OK(ramie_cancel_and_join(ticker, NULL));
    return ran;
}

static void nap(void)
{
    CHECK_OK(usleep(3000));
}

static void nap_in_a_stretch(void)
{
    CHECK_OK(ramie_blocking_begin() || ramie_blocking_begin());
    ramie_blocking_end();
    nap();
    ramie_blocking_end();
}

static void nap_under_a_lock(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    nap();
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    pthread_mutex_unlock(&lock);
}

static void nap_on_signal(int)
{
    poll(NULL, 0, 3);
}

static void nap_in_a_handler(void)
{
    CHECK(signal(SIGUSR1, nap_on_signal) == SIG_DFL);
    raise(SIGUSR1);
    struct sigaction old;
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = SIG_DFL}, &old));
    CHECK(old.sa_handler == nap_on_signal);
}

static void *naps_alone(void *unused)
{
    CHECK(!lets_others_run(nap));
    return unused;
}

ON_A_FIBER(opting_out)
{
    CHECK(lets_others_run(nap));
    CHECK(!lets_others_run(nap_in_a_stretch));
    CHECK(!lets_others_run(nap_in_a_handler));
    CHECK(!lets_others_run(nap_under_a_lock));
    CHECK(lets_others_run(nap));
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn_with(&fiber, naps_alone, NULL,
                              &(ramie_spawn_options){.blocking = true, .stay_on_thread = true}));
    scenario_join(fiber);
}

static int not_yet(ramie_case *)
{
    return RAMIE_PENDING;
}

/* As if another thread completed the case just while the allocator held a lock in its arming. */
static int complete_under_a_lock(ramie_case *c)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    CHECK(ramie_waiter_claim(c->waiter, RAMIE_CLAIMED));
    c->result = 7;
    c->waiter->winner = c;
    c->waiter->target->wake(c->waiter);
    return pthread_mutex_unlock(&lock);
}

static void *be_woken_under_a_lock(void *unused)
{
    static const ramie_case_kind kind = {.attempt = not_yet, .arm = complete_under_a_lock};
    ramie_case c = {.kind = &kind};
    CHECK(!ramie_select(&c, 1, RAMIE_FOREVER) && c.result == 7);
    return unused;
}

ON_A_FIBER(a_lock_in_the_middle_of_a_wait_loses_no_wake)
{
    be_woken_under_a_lock(NULL);
    scenario_join(scenario_spawn(be_woken_under_a_lock, NULL));
}

static void *naps_in_company(void *unused)
{
    CHECK(lets_others_run(nap));
    return unused;
}

static bool constructed;

__attribute__((constructor)) static void park_before_main(void)
{
    scenario_join(spawn_beside(naps_in_company, NULL));
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    constructed = true;
}

SCENARIO(a_call_parks_in_a_constructor)
{
    CHECK(constructed);
}

/* As a precompiled library does, it keeps the address of errno across the calls. */
static void *fail_in_two_ways(void *index)
{
    for (int round = 0; round < 50; round++) {
        ramie_yield();
        int *error = __errno_location();
        pid_t thread = gettid();
        bool odd = as_int(index) % 2;
        CHECK_EQ(odd ? close(-1) : open("/nonexistent/file", O_RDONLY), -1);
        CHECK_OK(round % 2 ? usleep(round) : poll(NULL, 0, round == 0));
        CHECK_EQ(*error, odd ? EBADF : ENOENT);
        CHECK_EQ(gettid(), thread);
    }
    return NULL;
}

SCENARIO(errno_and_the_thread_stay_the_fibers)
{
    ramie_fiber *fibers[200];
    for (int i = 0; i < 200; i++)
        fibers[i] = scenario_spawn(fail_in_two_ways, as_pointer(i));
    for (int i = 0; i < 200; i++)
        scenario_join(fibers[i]);
}

static int count_cpus(void *)
{
    cpu_set_t cpus;
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    return CPU_COUNT(&cpus);
}

static void *count_cpus_of_thread(void *unused)
{
    return as_pointer(count_cpus(unused));
}

static void *start_threads_and_children(void *all)
{
    int pinned = count_cpus(NULL), cpus;
    CHECK(pinned == 1);
    pthread_t thread;
    void *counted;
    CHECK(!pthread_create(&thread, NULL, count_cpus_of_thread, NULL) &&
          !pthread_join(thread, &counted) && counted == all);
    thrd_t c11;
    CHECK(!thrd_create(&c11, count_cpus, NULL) && !thrd_join(c11, &cpus) && cpus == as_int(all));

    char command[] = "exit $(env -i nproc)";
    int wanted = W_EXITCODE(as_int(all) % 256, 0);
    CHECK_EQ(system(command), wanted);
    CHECK_EQ(pclose(popen(command, "r")), wanted);
    pid_t child;
    CHECK_OK(
        posix_spawn(&child, "/bin/sh", NULL, NULL, (char *[]){"sh", "-c", command, NULL}, environ));
    CHECK_EQ(exit_status(child), wanted);
    CHECK_EQ(count_cpus(NULL), pinned);
    return NULL;
}

SCENARIO(threads_and_children_get_the_original_cpus)
{
    int all = count_cpus(NULL);
    CHECK_OK(ramie_start(&(ramie_config){.workers = (unsigned)all, .no_spares = true}));
    scenario_join(scenario_spawn(start_threads_and_children, as_pointer(all)));
}

static void *await_child(void *child)
{
    return as_pointer(exit_status(as_int(child)));
}

static void *use_each_hook(void *context)
{
    poll_host *host = context;
    CHECK(!usleep(100) && host->sleeps);
    ramie_fiber *reader = scenario_spawn(read_a_byte, as_pointer(fds[0]));
    ramie_yield();
    CHECK_EQ(host->io_waits, 1);
    CHECK(!close(fds[0]) && scenario_join(reader) == as_pointer(EBADF));
    pid_t child = fork();
    if (!child)
        _exit(pause());
    ramie_fiber *waiter = scenario_spawn(await_child, as_pointer(child));
    ramie_yield();
    CHECK(host->child == child && !kill(child, SIGKILL) &&
          scenario_join(waiter) == as_pointer(SIGKILL));
    CHECK(!lets_others_run(nap_under_a_lock));
    return as_pointer(close(fds[1]));
}

SCENARIO(calls_go_through_a_hosts_hooks)
{
    poll_host host;
    CHECK_OK(pipe(fds));
    poll_host_install(&host);
    CHECK_OK(ramie_spawn(NULL, use_each_hook, &host) || ramie_scheduler_close());
    CHECK_OK(ramie_start(NULL));
}

static void *answer_in_an_hour(void *unused)
{
    CHECK_OK(sleep(3600));
    CHECK_EQ(write(fds[1], "x", 1), 1);
    return unused;
}

static void *wait_for_an_hour(void *unused)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    CHECK_OK(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 2000},
                        sizeof(struct timeval)));
    CHECK_OK(ramie_spawn(NULL, answer_in_an_hour, NULL));
    CHECK_EQ(read_a_byte(as_pointer(fds[0])), EAGAIN);
    CHECK_EQ(read_a_byte(as_pointer(fds[0])), 'x');
    CHECK_EQ(system("exit 5"), W_EXITCODE(5, 0));
    CHECK_OK(close(fds[0]) || close(fds[1]));
    return unused;
}

SCENARIO(calls_follow_a_simulations_clock)
{
    ramie_simulation_outcome outcome;
    CHECK_OK(ramie_simulate(wait_for_an_hour, NULL,
                            &(ramie_simulation){.patience = 60 * RAMIE_SECOND}, &outcome));
    CHECK_EQ(outcome.elapsed, 3600 * RAMIE_SECOND);
}
