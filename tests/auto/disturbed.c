/* What a close, a cancellation, a signal or a fork does to a call that is parked. */
#include "auto/beside.h"

#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>

static int fds[2];

/* These return errno, or what they got. */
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

static ramie_fiber *park_beside(void *(*fn)(void *), int fd)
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
        ramie_fiber *reader = park_beside(read_a_byte, fds[0]);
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
    ramie_fiber *acceptor = park_beside(accept_one, listener),
                *poller = park_beside(poll_one, listener);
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
        CHECK_OK(connect(fd, &address, sizeof address) || read(fd, &(char){}, 1) || close(fd));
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
    CHECK_OK(ramie_cancel_and_join(park_beside(meet_cancellation, 0), NULL));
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
    ramie_fiber *reader = park_beside(read_a_byte, fds[0]);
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

static void *vfork_and_close(void *unused)
{
    pid_t child = vfork(); // NOLINT(*.vfork, bugprone-unsafe-functions)
    if (!child)
        _exit(close(fds[0]) || usleep(1000)); // NOLINT(clang-analyzer-unix.Vfork)
    CHECK_OK(exit_status(child));
    return unused;
}

ON_A_FIBER(a_child_passes_through_and_leaves_the_parents_waits_alone)
{
    CHECK_OK(pipe(fds));
    ramie_fiber *reader = park_beside(read_a_byte, fds[0]);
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
