/* Polls, sleeps, children and look-ups mean on a fiber what they mean on a thread. This file is
 * also built with _FORTIFY_SOURCE. */
#include "auto/script.h"

#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>

static const struct timespec moment = {.tv_nsec = 2000000}, malformed = {.tv_nsec = -1};

/* A size that the compiler cannot know, so a fortified build calls the checking forms. */
static volatile size_t one = 1;

static void take_hello(int fd)
{
    char text[5];
    CHECK_EQ(read(fd, text, 5 * one), 5);
}

SCRIPT(sized_reads)
{
    int fds[2];
    char text[16];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    NOTE_AFTER(say_hello, fds[1], read(fds[0], text, 8 * one));
    NOTE_AFTER(say_hello, fds[1], recv(fds[0], text, 8 * one, 0));
    NOTE_AFTER(say_hello, fds[1], recvfrom(fds[0], text, 8 * one, 0, NULL, NULL));
    close_both(fds);
}

SCRIPT(polls)
{
    int fds[2], idle[2], file = memfd_create("file", 0);
    CHECK_OK(pipe(fds) || pipe(idle));
    struct pollfd asked[] = {
        {.fd = idle[0], .events = POLLIN}, {.fd = -1, .events = POLLIN},
        {.fd = file, .events = POLLPRI},   {.fd = fds[0], .events = POLLRDNORM},
        {.fd = fds[0], .events = POLLOUT}, {.fd = idle[0]}};
    NOTE(poll(asked, 6 * one, 0));
    NOTE(poll(asked, 6 * one, 2));
    NOTE(poll(NULL, 0, 1));
    NOTE(ppoll(asked, 6 * one, &moment, NULL));
    NOTE(ppoll(asked, 6 * one, &malformed, NULL));
    NOTE_AFTER(say_hello, fds[1], poll(asked, 6 * one, -1));
    for (int i = 0; i < 6; i++)
        NOTE(asked[i].revents);
    take_hello(fds[0]);
    NOTE_AFTER(hang_up, fds[1], ppoll(asked, 6 * one, NULL, NULL));
    NOTE(asked[3].revents | asked[4].revents << 16);
    hang_up(fds[0]);
    NOTE(poll(asked + 3, one, -1));
    NOTE(asked[3].revents);
    close_both(idle);
    hang_up(file);
}

SCRIPT(selects)
{
    int fds[2], ended[2];
    CHECK_OK(pipe(fds) || pipe(ended));
    hang_up(ended[1]);
    fd_set readable, urgent;
    FD_ZERO(&readable);
    FD_ZERO(&urgent);
    FD_SET(fds[0], &readable);
    FD_SET(ended[0], &urgent);
    struct timeval timeout = {.tv_sec = 1, .tv_usec = 99000000};
    NOTE_AFTER(say_hello, fds[1], select(FD_SETSIZE, &readable, NULL, &urgent, &timeout));
    NOTE(FD_ISSET(fds[0], &readable) + 2 * FD_ISSET(ended[0], &urgent));
    NOTE(timeout.tv_sec > 10 && timeout.tv_sec <= 100);
    take_hello(fds[0]);
    NOTE_AFTER(say_hello, fds[1], pselect(fds[0] + 1, &readable, NULL, NULL, NULL, NULL));
    take_hello(fds[0]);
    timeout = (struct timeval){.tv_usec = 2000};
    NOTE(select(INT_MAX, &readable, NULL, NULL, &timeout));
    NOTE(FD_ISSET(fds[0], &readable) + timeout.tv_sec + timeout.tv_usec);
    NOTE(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 1000}));
    NOTE(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = -1}));
    NOTE(select(-1, NULL, NULL, NULL, NULL));
    close_both(fds);
    FD_SET(fds[0], &readable);
    NOTE(select(fds[0] + 1, &readable, NULL, NULL, NULL));
    NOTE(FD_ISSET(fds[0], &readable));
    hang_up(ended[0]);
}

SCRIPT(epolls)
{
    int fds[2], set = epoll_create1(0);
    CHECK_OK(pipe(fds));
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.u64 = 42};
    CHECK_OK(epoll_ctl(set, EPOLL_CTL_ADD, fds[0], &event));
    NOTE(epoll_wait(set, &event, 1, 2));
    NOTE(epoll_wait(set, &event, 0, -1));
    NOTE(epoll_wait(fds[0], &event, 1, -1));
    NOTE_AFTER(say_hello, fds[1], epoll_wait(set, &event, 1, -1));
    NOTE(event.data.u64 + event.events);
    NOTE_AFTER(say_hello, fds[1], epoll_pwait(set, &event, 1, -1, NULL));
    NOTE_AFTER(say_hello, fds[1], epoll_pwait2(set, &event, 1, NULL, NULL));
    close_both(fds);
    hang_up(set);
}

SCRIPT(sleeps)
{
    ramie_time began = ramie_now();
    NOTE(usleep(2000));
    NOTE(sleep(0));
    NOTE(nanosleep(&moment, NULL));
    NOTE(thrd_sleep(&moment, NULL));
    NOTE(clock_nanosleep(CLOCK_MONOTONIC, 0, &moment, NULL));
    CHECK(ramie_now() - began >= 8 * RAMIE_MILLISECOND);
    NOTE(nanosleep(&malformed, NULL));
    NOTE(clock_nanosleep(CLOCK_REALTIME, 0, &malformed, NULL));
    NOTE(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, &moment, NULL));
    NOTE(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &moment, NULL));
    struct timespec until, now;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += until.tv_nsec < 990000000 ? 2000000 : 0;
    NOTE(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL));
    clock_gettime(CLOCK_REALTIME, &now);
    NOTE(now.tv_sec > until.tv_sec || now.tv_nsec >= until.tv_nsec);
}

/* A child that waits for a hello on the pipe, and then raises `signal` and exits with 7. */
static pid_t start_child(const int fds[2], int signal)
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child)
        return child;
    take_hello(fds[0]);
    raise(signal);
    _exit(7);
}

SCRIPT(children)
{
    int fds[2], status = 0;
    struct rusage usage;
    siginfo_t info;
    CHECK_OK(pipe(fds));
    NOTE(wait(NULL));
    NOTE(waitpid(getpid(), NULL, 0));
    pid_t child = start_child(fds, 0);
    NOTE(waitpid(child, &status, WNOHANG));
    NOTE(waitpid(child, &status, WEXITED));
    NOTE(waitid(P_PID, child, &info, 0));
    NOTE_AFTER(say_hello, fds[1], waitpid(child, &status, 0) == child);
    NOTE(status);
    child = start_child(fds, SIGKILL);
    NOTE_AFTER(say_hello, fds[1], wait(&status) == child);
    NOTE(status);
    child = start_child(fds, SIGSTOP);
    NOTE_AFTER(say_hello, fds[1], wait4(child, &status, WUNTRACED, &usage) == child);
    NOTE(status);
    kill(child, SIGCONT);
    NOTE(waitpid(0, &status, 0) == child);
    child = start_child(fds, 0);
    NOTE_AFTER(say_hello, fds[1], waitid(P_PID, child, &info, WEXITED | WNOWAIT));
    NOTE(info.si_pid == child ? info.si_status : -1);
    NOTE(wait3(&status, 0, &usage) == child);
    int pidfd = (int)syscall(SYS_pidfd_open, start_child(fds, 0), 0);
    NOTE_AFTER(say_hello, fds[1], waitid(P_PIDFD, pidfd, &info, WEXITED));
    hang_up(pidfd);
    close_both(fds);
}

static void end_line(int fd)
{
    CHECK_EQ(write(fd, "\n", 1), 1);
}

SCRIPT(commands)
{
    int fds[2];
    char command[64];
    CHECK_OK(pipe(fds));
    sighandler_t before = signal(SIGINT, SIG_DFL);
    snprintf(command, sizeof command, "read line < /dev/fd/%d; exit 3", fds[0]);
    NOTE_AFTER(end_line, fds[1], system(command));
    NOTE(system(NULL));
    NOTE(system("kill -INT $$"));
    NOTE(system("kill -INT $PPID"));
    NOTE(signal(SIGINT, before) == SIG_DFL);
    close_both(fds);
}

static long look_up(const char *name, const char *service, int flags)
{
    struct addrinfo hints = {.ai_family = AF_INET, .ai_flags = flags}, *found;
    long result = getaddrinfo(name, service, &hints, &found);
    if (!result) {
        const struct sockaddr_in *address = (struct sockaddr_in *)found->ai_addr;
        result = (long)address->sin_addr.s_addr << 16 | address->sin_port;
        freeaddrinfo(found);
    }
    /* libc leaves whatever its files and sockets last said. */
    errno = 0;
    return result;
}

SCRIPT(look_ups)
{
    NOTE(look_up("localhost", "80", 0));
    NOTE(look_up("localhost", NULL, AI_CANONNAME));
    NOTE(look_up("localhost", "not a number", AI_NUMERICSERV));
    NOTE(look_up("127.0.0.1", "443", 0));
    NOTE(look_up("localhost", NULL, AI_NUMERICHOST));
    NOTE(look_up(NULL, NULL, 0));
}
