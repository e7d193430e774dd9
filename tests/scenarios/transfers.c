/* Reading, writing and closing, over each kind of stream. */
#include "io/fixtures.h"

#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <pty.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static pair (*const kinds[])(void) = {tcp_pair, unix_pair, pipe_pair};

/* Writes random pieces, plain and gathered, with deadlines that often cut them short. */
SCENARIO(every_byte_arrives_once_whatever_the_deadlines)
{
    size_t size = scenario_size(6 << 20);
    char *pattern = make_pattern(size);
    for (size_t kind = 0; kind < RAMIE_COUNT_OF(kinds); kind++) {
        uint64_t random = scenario_seed(kind);
        pair ends = kinds[kind]();
        ramie_set_option(ends.out, SOL_SOCKET, SO_SNDBUF, &(int){100000}, sizeof(int));
        ramie_fiber *reader = scenario_spawn(read_pattern, &ends.in);
        for (size_t done = 0; done < size;) {
            static struct iovec parts[2 * IOV_MAX];
            size_t count =
                1 + scenario_random(&random, scenario_random(&random, 2) ? 3 : 2 * IOV_MAX);
            size_t offered = 0;
            for (size_t i = 0; i < count; i++) {
                size_t part = scenario_random(&random, count > 3 ? 300 : 200000);
                part = part < size - done - offered ? part : size - done - offered;
                parts[i] = (struct iovec){pattern + done + offered, part};
                offered += part;
            }
            ramie_time deadline = random_deadline(&random);
            ssize_t written = count == 1 ? ramie_write(ends.out, pattern + done, offered, deadline)
                                         : ramie_writev(ends.out, parts, count, deadline);
            CHECK(written == (ssize_t)offered || deadline != RAMIE_FOREVER);
            CHECK(written >= 0 || written == -ETIMEDOUT);
            done += written > 0 ? written : 0;
        }
        CHECK_OK(ramie_close(ends.out));
        CHECK_EQ(join_number(reader), size);
        close_pair(ends);
    }
    free(pattern);
}

static void *echo_bytes(void *io)
{
    char buffer[64];
    for (ssize_t size; (size = ramie_read(*(ramie_io *)io, buffer, 64, RAMIE_FOREVER)) > 0;)
        CHECK_EQ(ramie_write(*(ramie_io *)io, buffer, size, RAMIE_FOREVER), size);
    return NULL;
}

static void *rally(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    pair ends = tcp_pair();
    ramie_fiber *partner = scenario_spawn(echo_bytes, &ends.in);
    for (long i = scenario_size(1500); i > 0; i--) {
        char sent = (char)i, received[2] = {};
        CHECK_EQ(ramie_write(ends.out, &sent, 1, RAMIE_FOREVER), 1);
        ssize_t size;
        while ((size = ramie_read(ends.out, received, 2, random_deadline(&random))) == -ETIMEDOUT)
            ramie_yield();
        CHECK(size == 1 && received[0] == sent);
    }
    CHECK_OK(ramie_shutdown(ends.out, SHUT_WR));
    scenario_join(partner);
    close_pair(ends);
    return NULL;
}

SCENARIO(no_edge_is_lost_between_short_reads)
{
    run_beside_fibers(rally, 4);
}

SCENARIO(a_read_that_cannot_wait_asks_the_kernel)
{
    pair ends = tcp_pair();
    char buffer[8];
    for (int i = 0; i < 100; i++) {
        SEND(ends.out, "x");
        CHECK_EQ(poll(&(struct pollfd){ramie_io_fd(ends.in), POLLIN, 0}, 1, -1), 1);
        CHECK_EQ(ramie_read(ends.in, buffer, sizeof buffer, i % 2 ? RAMIE_NOWAIT : 1), 1);
    }
    CHECK_EQ(ramie_read(ends.in, buffer, sizeof buffer, RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(ramie_read(ends.in, buffer, 0, RAMIE_FOREVER), 0);
    close_pair(ends);
}

static void *read_data_then_end(void *io)
{
    char head[2], tail[64];
    struct iovec parts[] = {{head, 0}, {head, 2}, {tail, sizeof tail}};
    CHECK_EQ(ramie_readv(*(ramie_io *)io, parts, 3, RAMIE_FOREVER), 4);
    CHECK(!memcmp(head, "la", 2) && !memcmp(tail, "st", 2));
    EXPECT_END(*(ramie_io *)io);
    return NULL;
}

SCENARIO(data_and_the_end_arrive_together)
{
    for (int round = 0; round < 30; round++) {
        pair ends = kinds[round % 3]();
        ramie_fiber *reader = spawn_parked(read_data_then_end, &ends.in);
        SEND(ends.out, "last");
        ramie_close(ends.out);
        scenario_join(reader);
        close_pair(ends);
    }
}

SCENARIO(a_half_closed_socket_still_receives)
{
    pair ends = tcp_pair();
    CHECK_OK(ramie_shutdown(ends.out, SHUT_WR));
    EXPECT_END(ends.in);
    SEND(ends.in, "reply");
    EXPECT(ends.out, "reply");
    close_pair(ends);
}

SCENARIO(a_reset_is_an_error_and_no_signal)
{
    pair ends = tcp_pair();
    ramie_fiber *reader = spawn_parked(read_one_byte, &ends.in);
    struct linger at_once = {.l_onoff = 1};
    CHECK_OK(ramie_set_option(ends.out, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    ramie_close(ends.out);
    CHECK_EQ(join_number(reader), -ECONNRESET);
    CHECK_EQ(ramie_write(ends.in, "x", 1, RAMIE_FOREVER), -EPIPE);
    close_pair(ends);
}

enum {
    MORE_THAN_FITS = 64 << 20
};

static void *write_too_much(void *io)
{
    char *zeroes = calloc(1, MORE_THAN_FITS);
    ssize_t written = ramie_write(*(ramie_io *)io, zeroes, MORE_THAN_FITS, RAMIE_FOREVER);
    free(zeroes);
    CHECK(written > 0 && written < MORE_THAN_FITS);
    return as_pointer(ramie_write(*(ramie_io *)io, "x", 1, RAMIE_FOREVER));
}

static void write_to_a_broken_pipe(void)
{
    pair ends = pipe_pair();
    SEND(ends.out, "x");
    EXPECT(ends.in, "x");
    ramie_close(ends.in);
    CHECK_EQ(ramie_write(ends.out, "x", 1, RAMIE_FOREVER), -EPIPE);
    ramie_close(ends.out);
}

/* Has the kernel refuse RWF_NOSIGNAL to this thread, as those before 6.18 do. */
static void *write_as_on_an_old_kernel(void *unused)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_pwritev2, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[5])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, 0x100, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    /* An emulator takes no filter, but lacks the flag anyway. */
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){RAMIE_COUNT_OF(steps), steps}) ||
          errno == EINVAL);
    write_to_a_broken_pipe();
    write_to_a_broken_pipe();
    return unused;
}

SCENARIO(a_broken_pipe_is_an_error_and_no_signal_on_new_kernels_and_old)
{
    write_to_a_broken_pipe();
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, write_as_on_an_old_kernel, NULL));
    pthread_join(thread, NULL);
}

SCENARIO(a_stalled_write_reports_its_count_and_then_the_error)
{
    for (size_t kind = 0; kind < RAMIE_COUNT_OF(kinds); kind++) {
        pair ends = kinds[kind]();
        ramie_fiber *writer = spawn_parked(write_too_much, &ends.out);
        ramie_cancel(writer);
        CHECK_EQ(join_number(writer), -ECANCELED);
        close_pair(ends);

        ends = kinds[kind]();
        writer = spawn_parked(write_too_much, &ends.out);
        ramie_close(ends.in);
        CHECK_EQ(join_number(writer), -EPIPE);
        close_pair(ends);
    }
}

SCENARIO(one_fiber_reads_while_another_writes_and_a_close_wakes_both)
{
    pair ends = tcp_pair();
    ramie_fiber *writer = spawn_parked(write_too_much, &ends.out);
    ramie_fiber *reader = spawn_parked(read_one_byte, &ends.out);
    SEND(ends.in, "x");
    CHECK_EQ(join_number(reader), 1);
    reader = spawn_parked(read_one_byte, &ends.out);
    CHECK_OK(ramie_close(ends.out));
    CHECK_EQ(join_number(reader), -EBADF);
    CHECK_EQ(join_number(writer), -EBADF);
    close_pair(ends);
}

static void *read_when_cancelled(void *io)
{
    ramie_cancel(ramie_current());
    return read_one_byte(io);
}

static _Atomic(ramie_fiber *) reading_thread;

static void *read_on_a_thread(void *io)
{
    reading_thread = ramie_fiber_retain(ramie_current());
    return read_one_byte(io);
}

/* The delays sweep across the moment at which a thread stops asking the kernel itself. */
SCENARIO(a_plain_thread_hears_of_data_a_close_or_a_cancellation_early_and_late)
{
    uint64_t random = scenario_seed(0);
    for (long i = 3 * scenario_size(60); i; i--) {
        pair ends = unix_pair();
        pthread_t thread;
        reading_thread = NULL;
        CHECK_OK(pthread_create(&thread, NULL, read_on_a_thread, &ends.in));
        while (!reading_thread)
            sched_yield();
        scenario_spin((int64_t)scenario_random(&random, 1500 * RAMIE_MICROSECOND));
        if (i % 3 == 0) {
            SEND(ends.out, "x");
        } else if (i % 3 == 1) {
            ramie_close(ends.in);
            CHECK_EQ(ramie_write(ends.out, "x", 1, RAMIE_NOWAIT), -EPIPE);
        } else {
            ramie_cancel(reading_thread);
        }
        void *result;
        pthread_join(thread, &result);
        CHECK_EQ((intptr_t)result, i % 3 == 0 ? 1 : i % 3 == 1 ? -EBADF : -ECANCELED);
        ramie_fiber_release(reading_thread);
        close_pair(ends);
    }
}

SCENARIO(a_cancelled_read_takes_nothing_from_a_ready_socket)
{
    pair ends = unix_pair();
    SEND(ends.out, "kept");
    CHECK_EQ(join_number(scenario_spawn(read_when_cancelled, &ends.in)), -ECANCELED);
    EXPECT(ends.in, "kept");
    close_pair(ends);
}

static void *select_readable(void *io)
{
    ramie_case readable = ramie_case_io(*(ramie_io *)io, POLLIN);
    CHECK_EQ(ramie_select(&readable, 1, RAMIE_FOREVER), 0);
    return as_pointer(readable.result);
}

/* The close comes before, during or after the reader's way into its wait. */
SCENARIO(a_reused_number_gives_old_readers_nothing)
{
    uint64_t random = scenario_seed(0);
    long reused = 0;
    for (long round = scenario_size(1500); round > 0; round--) {
        pair (*make)(void) = round % 2 ? unix_pair : pipe_pair;
        pair old = make();
        int number = ramie_io_fd(old.in);
        ramie_fiber *reader = scenario_spawn(round % 3 ? read_one_byte : select_readable, &old.in);
        if (round % 7 == 0)
            scenario_await_parked(reader);
        for (ramie_time until = ramie_after((int64_t)scenario_random(&random, 30000));
             ramie_now() < until;)
            ;
        CHECK_OK(ramie_close(old.in));
        pair fresh = make();
        reused += ramie_io_fd(fresh.in) == number;
        if (round % 5)
            SEND(fresh.out, "new");
        CHECK_EQ(join_number(reader), -EBADF);
        CHECK_EQ(ramie_close(old.in), -EBADF);
        CHECK_EQ(ramie_write(old.in, "x", 1, RAMIE_FOREVER), -EBADF);
        if (round % 5)
            EXPECT(fresh.in, "new");
        close_pair(fresh);
        close_pair(old);
    }
    CHECK(reused > 0);
    CHECK_EQ(ramie_close((ramie_io){}), -EBADF);
}

SCENARIO(readiness_can_be_awaited_and_selected)
{
    for (size_t kind = 0; kind < RAMIE_COUNT_OF(kinds); kind++) {
        pair ends = kinds[kind]();
        CHECK_EQ(ramie_wait_io(ends.in, POLLIN, SOON), -ETIMEDOUT);
        CHECK_EQ(ramie_wait_io(ends.in, POLLPRI, SOON), -EINVAL);
        ramie_case cases[] = {ramie_case_io(ends.in, POLLIN), ramie_case_io(ends.out, POLLOUT)};
        CHECK_EQ(ramie_select(cases, 2, RAMIE_FOREVER), 1);
        ramie_fiber *selector = spawn_parked(select_readable, &ends.in);
        SEND(ends.out, "x");
        CHECK_OK(join_number(selector));
        CHECK_OK(ramie_wait_io(ends.in, POLLIN, RAMIE_FOREVER));
        close_pair(ends);
    }
}

/* A Unix socket stops a read at passed descriptors, with more waiting and no edge to come. */
typedef struct echoer {
    ramie_steps steps;
    ramie_future_slot slot;
    ramie_io in, out;
} echoer;

static int echo_as_a_task(ramie_future *future, ramie_waker *waker)
{
    echoer *self = (echoer *)future;
    int status = 0;
    RAMIE_STEPS (future, waker) {
        for (;;) {
            RAMIE_AWAIT(status, ramie_future_case(&self->slot, ramie_case_io(self->in, POLLIN)));
            char bytes[4];
            ssize_t size =
                status ? status : ramie_read(self->in, bytes, sizeof bytes, RAMIE_NOWAIT);
            if (size <= 0)
                return (int)size;
            CHECK_EQ(ramie_write(self->out, bytes, size, RAMIE_NOWAIT), size);
        }
    }
    return status;
}

SCENARIO(a_task_misses_no_edge_and_hears_of_a_close)
{
    pair (*makers[])(void) = {tcp_pair, unix_pair, pipe_pair};
    uint64_t random = scenario_seed(0);
    for (size_t i = 0; i < RAMIE_COUNT_OF(makers); i++) {
        pair there = makers[i](), back = unix_pair();
        echoer echo = {.steps.future.poll = echo_as_a_task, .in = there.in, .out = back.out};
        ramie_task *task;
        CHECK_OK(ramie_task_spawn(&task, &echo.steps.future));
        for (long trips = scenario_size(2000); trips; trips--) {
            char bytes[10] = {};
            size_t size = 1 + scenario_random(&random, sizeof bytes);
            scenario_spin((int64_t)scenario_random(&random, 10000));
            CHECK_EQ(ramie_write(there.out, bytes, size, RAMIE_FOREVER), size);
            CHECK_EQ(read_fully(back.in, bytes, size), size);
        }
        ramie_close(there.in);
        int result;
        CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
        CHECK_EQ(result, -EBADF);
        ramie_close(there.out);
        close_pair(back);
    }
}

SCENARIO(a_short_read_of_a_unix_socket_is_not_the_last)
{
    pair ends = unix_pair();
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&rights.header), &(int){STDERR_FILENO}, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){"a", 1},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = sizeof rights};
    char buffer[8];
    CHECK_EQ(ramie_read(ends.in, buffer, sizeof buffer, SOON), -ETIMEDOUT);
    CHECK_EQ(sendmsg(ramie_io_fd(ends.out), &message, 0), 1);
    SEND(ends.out, "b");
    CHECK_OK(ramie_sleep(2 * RAMIE_MILLISECOND));
    CHECK_EQ(ramie_read(ends.in, buffer, sizeof buffer, RAMIE_FOREVER), 1);
    CHECK_EQ(ramie_read(ends.in, buffer, sizeof buffer, RAMIE_FOREVER), 1);
    close_pair(ends);
}

static void check_adoption(int reading, int writing)
{
    int flags = fcntl(reading, F_GETFL);
    pair ends;
    CHECK_OK(ramie_adopt(&ends.in, reading));
    CHECK_OK(ramie_adopt(&ends.out, writing));
    CHECK_EQ(ramie_adopt(&(ramie_io){}, reading), -EBUSY);
    CHECK_EQ(ramie_read(ends.in, &(char){}, 1, SOON), -ETIMEDOUT);
    ramie_fiber *reader = spawn_parked(read_one_byte, &ends.in);
    SEND(ends.out, "ab\n");
    CHECK_EQ(join_number(reader), 1);
    CHECK_EQ(fcntl(reading, F_GETFL), flags);

    CHECK_EQ(ramie_disown(ends.in), reading);
    CHECK_EQ(ramie_io_fd(ends.in), -EBADF);
    char rest[8];
    CHECK_EQ(read(reading, rest, sizeof rest), 2);
    CHECK_OK(close(reading));
    CHECK_OK(ramie_close(ends.out));
    CHECK_EQ(ramie_adopt(&ends.in, reading), -EBADF);
}

SCENARIO(adopted_descriptors_keep_their_flags)
{
    CHECK_OK(ramie_start(NULL));
    int fds[2];
    CHECK_OK(pipe(fds));
    check_adoption(fds[0], fds[1]);
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    check_adoption(fds[0], fds[1]);
    CHECK_OK(openpty(&fds[1], &fds[0], NULL, NULL, NULL));
    check_adoption(fds[0], fds[1]);
}

SCENARIO(handles_outlast_a_stop)
{
    pair ends = tcp_pair();
    for (int round = 0; round < 3; round++) {
        ramie_fiber *reader = spawn_parked(read_one_byte, &ends.in);
        CHECK_EQ(ramie_stop(SOON), -ETIMEDOUT);
        SEND(ends.out, "x");
        CHECK_EQ(join_number(reader), 1);
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
    }
    close_pair(ends);
}
