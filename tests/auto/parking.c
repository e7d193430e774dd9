/* Where a parked call differs from a blocked one, and where a call must not park. */
#include "auto/beside.h"
#include "auto/poll_host.h"
#include "sched/case.h"

#include <fcntl.h>
#include <netdb.h>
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

static void nap_on_signal(int number)
{
    (void)number;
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

static int not_yet(ramie_case *c)
{
    (void)c;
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

/* These return errno, or what they got. */
static void *read_a_byte(void *fd)
{
    char byte;
    return as_pointer(read(as_int(fd), &byte, 1) == 1 ? byte : errno);
}

static void *accept_one(void *listener)
{
    int fd = accept(as_int(listener), NULL, NULL);
    return as_pointer(fd < 0 ? errno : close(fd));
}

static void *poll_one(void *fd)
{
    struct pollfd asked = {.fd = as_int(fd), .events = POLLIN};
    return as_pointer(poll(&asked, 1, -1) == 1 ? asked.revents : errno);
}

static ramie_fiber *spawn_parked(void *(*fn)(void *), int fd)
{
    ramie_fiber *fiber = spawn_beside(fn, as_pointer(fd));
    scenario_await_parked(fiber);
    return fiber;
}

ON_A_FIBER(a_reader_never_gets_the_bytes_of_a_reused_number)
{
    enum {
        PARKED,
        ALREADY_WOKEN,
        REPLACED
    };
    for (int how = PARKED, again[2]; how <= REPLACED; how++) {
        CHECK_OK(pipe(fds));
        ramie_fiber *reader = spawn_parked(read_a_byte, fds[0]);
        CHECK_OK(ramie_blocking_begin());
        if (how == ALREADY_WOKEN) {
            CHECK_EQ(write(fds[1], "o", 1), 1);
            usleep(20000);
        }
        CHECK_OK((how != REPLACED && close(fds[0])) || pipe(again));
        if (how == REPLACED)
            CHECK_OK(dup2(again[0], fds[0]) < 0 || close(again[0]));
        CHECK_EQ(write(again[1], "n", 1), 1);
        ramie_blocking_end();
        CHECK_EQ(scenario_join(reader), EBADF);
        CHECK_EQ(read_a_byte(as_pointer(fds[0])), 'n');
        CHECK_OK(close(fds[0]) || close(fds[1]) || close(again[1]));
    }
}

static void *close_it(void *fd)
{
    return as_pointer(close(as_int(fd)));
}

ON_A_FIBER(a_close_on_any_thread_ends_an_accept_and_a_poll)
{
    struct sockaddr_in address;
    int listener = bind_loopback(SOCK_STREAM, &address);
    CHECK_OK(listen(listener, 1));
    ramie_fiber *acceptor = spawn_parked(accept_one, listener),
                *poller = spawn_parked(poll_one, listener);
    pthread_t closer;
    CHECK_OK(pthread_create(&closer, NULL, close_it, as_pointer(listener)) ||
             pthread_join(closer, NULL));
    CHECK_EQ(scenario_join(acceptor), EBADF);
    CHECK_EQ(scenario_join(poller), POLLNVAL);
}

/* Were one to lose a race for a connection and block, it would never notice its cancellation. */
static void *accept_all(void *listener)
{
    intptr_t count = 0;
    while (!accept_one(listener))
        count++;
    CHECK_EQ(errno, ECANCELED);
    return as_pointer(count);
}

SCENARIO(acceptors_share_a_listener)
{
    struct sockaddr_in address;
    int listener = bind_loopback(SOCK_STREAM, &address);
    CHECK_OK(listen(listener, 16));
    ramie_fiber *acceptors[8];
    for (int i = 0; i < 8; i++)
        acceptors[i] = scenario_spawn(accept_all, as_pointer(listener));
    for (int i = 0; i < 300; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        CHECK_OK(connect(fd, &address, sizeof address) || read(fd, &(char){0}, 1) || close(fd));
    }
    int total = 0;
    for (int i = 0; i < 8; i++) {
        void *count;
        CHECK_OK(ramie_cancel_and_join(acceptors[i], &count));
        total += as_int(count);
    }
    CHECK_EQ(total, 300);
    close(listener);
}

static void *meet_cancellation(void *unused)
{
    static char large[1 << 20];
    CHECK_EQ(read_a_byte(as_pointer(fds[0])), ECANCELED);
    CHECK_EQ(poll_one(as_pointer(fds[0])), ECANCELED);
    struct timespec left;
    CHECK(nanosleep(&(struct timespec){.tv_sec = 1000}, &left) && errno == ECANCELED &&
          left.tv_sec > 900);
    CHECK(sleep(1000) > 900);
    CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &left, NULL), ECANCELED);
    CHECK(getaddrinfo("localhost", NULL, NULL, &(struct addrinfo *){NULL}) == EAI_SYSTEM &&
          errno == ECANCELED);
    CHECK(system("exec sleep 1000") == -1 && errno == ECANCELED);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);

    pid_t child;
    CHECK_OK(posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "1000", NULL}, environ));
    CHECK(wait(NULL) == -1 && errno == ECANCELED);
    kill(child, SIGKILL);
    ramie_shield_begin();
    CHECK_EQ(wait(NULL), child);
    ramie_shield_end();

    /* What needs no wait still works, and a write says how far it got. */
    CHECK_EQ(write(fds[1], large, sizeof large), fcntl(fds[1], F_GETPIPE_SZ));
    CHECK(write(fds[1], large, 1) == -1 && errno == ECANCELED);
    CHECK_EQ(read(fds[0], large, 10), 10);
    return unused;
}

ON_A_FIBER(cancellation_gives_ecanceled)
{
    CHECK_OK(pipe(fds));
    CHECK_OK(ramie_cancel_and_join(spawn_parked(meet_cancellation, 0), NULL));
    CHECK_OK(close(fds[0]) || close(fds[1]));
}

static volatile sig_atomic_t signalled;

static void note_signal(int number, siginfo_t *info, void *context)
{
    signalled = context && info->si_signo == number;
}

ON_A_FIBER(a_signal_leaves_a_parked_call_and_its_flags_alone)
{
    CHECK_OK(pipe(fds));
    CHECK_OK(sigaction(
        SIGUSR2, &(struct sigaction){.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO}, NULL));
    ramie_fiber *reader = spawn_parked(read_a_byte, fds[0]);
    CHECK(!raise(SIGUSR2) && signalled);
    CHECK_EQ(fcntl(fds[0], F_GETFL), O_RDONLY);
    CHECK_EQ(write(fds[1], "x", 1), 1);
    CHECK_EQ(scenario_join(reader), 'x');
    CHECK_OK(close(fds[0]) || close(fds[1]));
}

static void *set_flag(void *flag)
{
    *(atomic_bool *)flag = true;
    return NULL;
}

ON_A_FIBER(a_socket_that_is_always_ready_starves_nobody)
{
    atomic_bool ran = false;
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    ramie_fiber *other = spawn_beside(set_flag, &ran);
    while (!ran)
        CHECK(write(fds[1], "x", 1) == 1 && read_a_byte(as_pointer(fds[0])) == as_pointer('x'));
    scenario_join(other);
    CHECK_OK(close(fds[0]) || close(fds[1]));
}

static int exit_status(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static void *vfork_and_close(void *unused)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (!child)
        _exit(close(fds[0]) || usleep(1000)); // NOLINT(clang-analyzer-unix.Vfork)
    CHECK_OK(exit_status(child));
    return unused;
}

ON_A_FIBER(a_child_passes_through_and_leaves_the_parents_waits_alone)
{
    CHECK_OK(pipe(fds));
    ramie_fiber *reader = spawn_parked(read_a_byte, fds[0]);
    pid_t child = fork();
    if (!child)
        _exit(close(fds[0]) || usleep(1000) || poll(NULL, 0, 1) ||
              scenario_count_entries("/proc/self/task") != 1);
    CHECK_OK(exit_status(child));
    vfork_and_close(NULL);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, vfork_and_close, NULL) || pthread_join(thread, NULL));
    CHECK_EQ(write(fds[1], "x", 1), 1);
    CHECK_EQ(scenario_join(reader), 'x');
    CHECK_OK(close(fds[0]) || close(fds[1]));
}

static int count_cpus(void *unused)
{
    (void)unused;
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
