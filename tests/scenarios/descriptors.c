/* ramie_wait_fd() on pipes, sockets and files. */
#include "support/scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

typedef struct fd_wait {
    int fd, events, result;
} fd_wait;

static void *wait_on(void *argument)
{
    fd_wait *wait = argument;
    wait->result = ramie_wait_fd(wait->fd, wait->events, RAMIE_FOREVER);
    return NULL;
}

static void make_pair(int ends[2])
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
}

static void *check_answers(void *unused)
{
    int ends[2];
    CHECK_OK(pipe2(ends, O_CLOEXEC));
    CHECK_EQ(ramie_wait_fd(ends[0], POLLIN, RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(ramie_wait_fd(ends[0], POLLIN, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_wait_fd(ends[1], POLLIN | POLLOUT, RAMIE_FOREVER), POLLOUT);
    CHECK_EQ(ramie_wait_fd(ends[0], 1 << 20, RAMIE_FOREVER), -EINVAL);
    CHECK(!(fcntl(ends[0], F_GETFL) & O_NONBLOCK));
    close(ends[1]);
    CHECK_EQ(ramie_wait_fd(ends[0], POLLIN, RAMIE_FOREVER), POLLHUP);
    close(ends[0]);
    CHECK_EQ(ramie_wait_fd(ends[0], POLLIN, RAMIE_FOREVER), -EBADF);
    CHECK_EQ(ramie_wait_fd(-1, POLLIN, RAMIE_FOREVER), -EBADF);
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    CHECK_EQ(ramie_wait_fd(file, POLLIN, RAMIE_FOREVER), POLLIN);
    close(file);
    return unused;
}

SCENARIO(the_answers_are_those_of_poll)
{
    CHECK_OK(ramie_start(&(ramie_config){.no_spares = true}));
    check_answers(NULL);
    scenario_join(scenario_spawn(check_answers, NULL));
}

SCENARIO(waiters_on_one_descriptor_each_get_their_own_events)
{
    int ends[2];
    make_pair(ends);
    fd_wait waits[] = {
        {ends[0], POLLIN, 0}, {ends[0], POLLIN, 0}, {ends[0], POLLRDHUP, 0}, {ends[0], POLLIN, 0}};
    ramie_fiber *fibers[4];
    for (int i = 0; i < 4; i++)
        scenario_await_parked(fibers[i] = scenario_spawn(wait_on, &waits[i]));
    CHECK_OK(ramie_cancel_and_join(fibers[3], NULL));
    CHECK_EQ(waits[3].result, -ECANCELED);
    CHECK_EQ(write(ends[1], "x", 1), 1);
    for (int i = 0; i < 2; i++) {
        scenario_join(fibers[i]);
        CHECK_EQ(waits[i].result, POLLIN);
    }
    CHECK_OK(shutdown(ends[1], SHUT_WR));
    scenario_join(fibers[2]);
    CHECK_EQ(waits[2].result, POLLRDHUP);
    close(ends[0]);
    close(ends[1]);
}

SCENARIO(a_waiter_on_a_closed_number_never_gets_its_successors_events)
{
    int old[2], fresh[2];
    make_pair(old);
    make_pair(fresh);
    fd_wait stale = {old[0], POLLIN, 0}, current = stale;
    ramie_fiber *first = scenario_spawn(wait_on, &stale);
    scenario_await_parked(first);
    CHECK_EQ(dup2(fresh[0], old[0]), old[0]);
    ramie_fiber *second = scenario_spawn(wait_on, &current);
    scenario_join(first);
    CHECK_EQ(stale.result, -EBADF);
    CHECK_EQ(write(fresh[1], "x", 1), 1);
    scenario_join(second);
    CHECK_EQ(current.result, POLLIN);
    for (int i = 0; i < 2; i++) {
        close(old[i]);
        close(fresh[i]);
    }
}

SCENARIO(stop_waits_for_a_plain_threads_wait_and_no_longer)
{
    fd_wait wait = {timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC), POLLIN, 0};
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, wait_on, &wait));
    while (ramie_stop(RAMIE_NOWAIT) != -ETIMEDOUT)
        CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    struct itimerspec soon = {.it_value.tv_nsec = 20 * RAMIE_MILLISECOND};
    CHECK_OK(timerfd_settime(wait.fd, 0, &soon, NULL));
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    pthread_join(thread, NULL);
    CHECK_EQ(wait.result, POLLIN);
    close(wait.fd);
}

/* Both ends count up in step, with deadlines that race with the data. */
static void *bounce(void *argument)
{
    int fd = (int)(intptr_t)argument;
    uint64_t random = scenario_seed((uint64_t)fd);
    long rounds = scenario_size(500);
    for (long sent = 0, received; sent < rounds; sent++) {
        CHECK_EQ(write(fd, &sent, sizeof sent), sizeof sent);
        int ready;
        do
            ready = ramie_wait_fd(fd, POLLIN,
                                  sent % 2 ? RAMIE_FOREVER
                                           : ramie_after((int64_t)scenario_random(&random, 50000)));
        while (ready == -ETIMEDOUT);
        CHECK(ready > 0 && ready & POLLIN);
        CHECK_EQ(recv(fd, &received, sizeof received, MSG_DONTWAIT), sizeof received);
        CHECK_EQ(received, sent);
    }
    close(fd);
    return NULL;
}

SCENARIO(no_event_is_lost_among_fibers_and_threads)
{
    int before = scenario_count_entries("/proc/self/fd"), ends[2];
    for (int i = 0; i < 16; i++) {
        make_pair(ends);
        CHECK_OK(ramie_spawn(NULL, bounce, (void *)(intptr_t)ends[0]));
        if (i < 15)
            CHECK_OK(ramie_spawn(NULL, bounce, (void *)(intptr_t)ends[1]));
    }
    bounce((void *)(intptr_t)ends[1]);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(scenario_count_entries("/proc/self/fd"), before);
}
