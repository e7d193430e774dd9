/* Reads, writes and connections mean on a fiber what they mean on a thread. */
#include "auto/script.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>

enum {
    LARGE = 3 << 20
};

static char buffer[LARGE], sent[LARGE];

__attribute__((constructor)) static void prepare(void)
{
    signal(SIGPIPE, SIG_IGN);
    uint64_t random = scenario_seed(0);
    for (size_t i = 0; i < LARGE; i++)
        sent[i] = (char)scenario_random(&random, 256);
}

static void unix_pair(int fds[2], int type)
{
    CHECK_OK(socketpair(AF_UNIX, type, 0, fds));
}

static void tcp_pair(int fds[2])
{
    struct sockaddr_in address;
    int listener = bind_loopback(SOCK_STREAM, &address);
    CHECK_OK(listen(listener, 1));
    fds[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int)));
    CHECK_OK(connect(fds[1], &address, sizeof address));
    fds[0] = accept(listener, NULL, NULL);
    hang_up(listener);
}

/* A pipe with a name, which takes the slower way on kernels where it lacks RWF_NOWAIT. */
static void fifo_pair(int fds[2])
{
    char folder[] = "/tmp/ramie-fifo-XXXXXX", path[64];
    CHECK(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/fifo", folder);
    CHECK_OK(mkfifo(path, 0600));
    fds[0] = open(path, O_RDONLY | O_NONBLOCK);
    fds[1] = open(path, O_WRONLY);
    CHECK_OK(fcntl(fds[0], F_SETFL, 0) || unlink(path) || rmdir(folder));
}

static void open_stream(int kind, int fds[2])
{
    if (kind == 0)
        unix_pair(fds, SOCK_STREAM);
    else if (kind == 1)
        tcp_pair(fds);
    else if (kind == 2)
        CHECK_OK(pipe(fds));
    else
        fifo_pair(fds);
}

static void set_timeout(int fd, int option, int microseconds)
{
    struct timeval timeout = {.tv_usec = microseconds};
    CHECK_OK(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof timeout));
}

static void drain_large(int fd)
{
    memset(buffer, 0, LARGE);
    for (ssize_t done = 0, got; done < LARGE; done += got)
        CHECK((got = read(fd, buffer + done, LARGE - done)) > 0);
    CHECK(!memcmp(buffer, sent, LARGE));
}

static void send_large(int fd)
{
    CHECK_EQ(write(fd, sent, LARGE), LARGE);
}

SCRIPT(streams_and_pipes)
{
    for (int kind = 0, fds[2]; kind < 4; kind++) {
        open_stream(kind, fds);
        NOTE_AFTER(say_hello, fds[1], read(fds[0], buffer, 100));
        NOTE(read(fds[0], buffer, 0));
        struct iovec parts[] = {{buffer, 0}, {buffer, 2}, {buffer + 10, 50}};
        NOTE_AFTER(say_hello, fds[1], readv(fds[0], parts, 3));
        NOTE(buffer[10]);
        NOTE_AFTER(say_hello, fds[1], preadv2(fds[0], parts, 3, -1, 0));
        NOTE(readv(fds[0], parts, 1));
        NOTE(fcntl(fds[0], F_GETFL));

        NOTE_AFTER(drain_large, fds[0], write(fds[1], sent, LARGE));
        struct iovec pieces[] = {{sent, 0},
                                 {sent, 7},
                                 {sent + 7, LARGE / 2},
                                 {sent, 0},
                                 {sent + 7 + LARGE / 2, LARGE / 2 - 7}};
        NOTE_AFTER(drain_large, fds[0], writev(fds[1], pieces, 5));
        NOTE(pieces[2].iov_len);
        NOTE(fcntl(fds[1], F_GETFL));

        CHECK_OK(fcntl(fds[0], F_SETFL, O_NONBLOCK));
        NOTE(read(fds[0], buffer, 100));
        CHECK_OK(fcntl(fds[0], F_SETFL, 0));
        if (kind >= 2) {
            NOTE(read(fds[1], buffer, 1));
            NOTE(write(fds[0], buffer, 1));
            NOTE(recv(fds[0], buffer, 1, 0));
        }
        NOTE_AFTER(hang_up, fds[1], read(fds[0], buffer, 100));
        hang_up(fds[0]);
        NOTE(read(fds[0], buffer, 1));
    }
    NOTE(read(-1, buffer, 1));
}

SCRIPT(writes_that_cannot_finish)
{
    for (int kind = 0, fds[2]; kind < 4; kind++) {
        open_stream(kind, fds);
        CHECK_OK(fcntl(fds[1], F_SETFL, O_NONBLOCK));
        NOTE(write(fds[1], sent, LARGE) < LARGE);
        while (write(fds[1], sent, LARGE) > 0)
            ;
        CHECK_OK(fcntl(fds[1], F_SETFL, 0));
        NOTE_AFTER(hang_up, fds[0], write(fds[1], sent, LARGE) < LARGE ? errno = 0 : -1);
        NOTE(write(fds[1], sent, 1) < 0 && (errno = 0, write(fds[1], sent, 1)));
        hang_up(fds[1]);
    }
}

static void say_hello_twice(int fd)
{
    say_hello(fd);
    usleep(2000);
    say_hello(fd);
}

static void say_hello_and_end(int fd)
{
    say_hello(fd);
    usleep(2000);
    CHECK_OK(shutdown(fd, SHUT_WR));
}

static void say_hello_and_reset(int fd)
{
    say_hello(fd);
    usleep(2000);
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    hang_up(fd);
}

SCRIPT(flags_and_timeouts)
{
    int fds[2];
    tcp_pair(fds);
    NOTE(recv(fds[0], buffer, 10, MSG_DONTWAIT));
    NOTE(recv(fds[0], buffer, 10, MSG_ERRQUEUE));
    NOTE(recv(fds[0], buffer, 10, MSG_OOB));
    NOTE_AFTER(say_hello_twice, fds[1], recv(fds[0], buffer, 10, MSG_PEEK | MSG_WAITALL));
    NOTE(recv(fds[0], buffer, 20, 0));
    NOTE_AFTER(say_hello_twice, fds[1], recv(fds[0], buffer, 10, MSG_WAITALL));
    NOTE_AFTER(send_large, fds[1], recv(fds[0], buffer, LARGE, MSG_WAITALL));
    NOTE(memcmp(buffer, sent, LARGE));

    set_timeout(fds[0], SO_RCVTIMEO, 3000);
    ramie_time began = ramie_now();
    NOTE(read(fds[0], buffer, 10));
    CHECK(!ramie_in_fiber() || ramie_now() - began >= 3 * RAMIE_MILLISECOND);
    say_hello(fds[1]);
    NOTE(recv(fds[0], buffer, 10, MSG_WAITALL));
    set_timeout(fds[0], SO_RCVTIMEO, 0);
    NOTE_AFTER(say_hello_and_reset, fds[1], recv(fds[0], buffer, 10, MSG_WAITALL));
    NOTE(recv(fds[0], buffer, 10, 0));
    hang_up(fds[0]);

    unix_pair(fds, SOCK_STREAM);
    NOTE_AFTER(say_hello_and_end, fds[0], recv(fds[1], buffer, 10, MSG_WAITALL));
    set_timeout(fds[1], SO_SNDTIMEO, 3000);
    NOTE(send(fds[1], sent, LARGE, 0));
    NOTE(send(fds[1], sent, LARGE, 0));
    NOTE(send(fds[1], sent, LARGE, MSG_DONTWAIT));
    close_both(fds);
}

static void send_a_descriptor(int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control = {
        {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &(int){STDERR_FILENO}, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){sent, LARGE},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    CHECK_EQ(sendmsg(fd, &message, 0), LARGE);
}

/* Returns how many descriptors came with a large message. */
static int receive_descriptors(int fd)
{
    int count = 0;
    for (ssize_t done = 0, got; done < LARGE; done += got) {
        struct cmsghdr control[4];
        struct msghdr message = {.msg_iov = &(struct iovec){buffer, LARGE - done},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        CHECK((got = recvmsg(fd, &message, MSG_WAITALL)) > 0);
        if (message.msg_controllen) {
            hang_up(*(int *)CMSG_DATA(control));
            count++;
        }
    }
    return count;
}

static void take_one(int fd)
{
    CHECK(recv(fd, buffer, 100, 0) > 0);
}

/* Returns the size of the address that the kernel has chosen. */
static socklen_t bind_unix(int fd, struct sockaddr_un *address)
{
    socklen_t size = sizeof *address;
    address->sun_family = AF_UNIX;
    CHECK_OK(bind(fd, address, sizeof(sa_family_t)) || getsockname(fd, address, &size));
    return size;
}

SCRIPT(messages)
{
    int fds[2];
    unix_pair(fds, SOCK_STREAM);
    NOTE_AFTER(send_a_descriptor, fds[1], receive_descriptors(fds[0]));
    struct iovec halves[] = {{sent, LARGE / 2}, {sent + LARGE / 2, LARGE / 2}};
    struct mmsghdr two[] = {{.msg_hdr = {.msg_iov = halves, .msg_iovlen = 1}},
                            {.msg_hdr = {.msg_iov = halves + 1, .msg_iovlen = 1}}};
    NOTE_AFTER(drain_large, fds[0], sendmmsg(fds[1], two, 2, 0));
    NOTE(two[1].msg_len);
    close_both(fds);

    struct sockaddr_in address, from = {};
    socklen_t size = sizeof from + 8;
    fds[0] = bind_loopback(SOCK_DGRAM, &address);
    fds[1] = socket(AF_INET, SOCK_DGRAM, 0);
    CHECK_OK(connect(fds[1], &address, sizeof address));
    NOTE_AFTER(say_hello, fds[1], recvfrom(fds[0], buffer, 100, MSG_WAITALL, &from, &size));
    NOTE(size + from.sin_addr.s_addr);
    NOTE_AFTER(say_hello, fds[1], recv(fds[0], buffer, 2, MSG_TRUNC));
    halves[0] = halves[1] = (struct iovec){buffer, 2};
    NOTE_AFTER(say_hello, fds[1], recvmsg(fds[0], &two[0].msg_hdr, 0));
    NOTE(two[0].msg_hdr.msg_flags);
    NOTE(write(fds[1], "", 0));
    NOTE(read(fds[0], buffer, 100));
    NOTE(send(fds[1], sent, 100000, 0));
    NOTE_AFTER(say_hello_twice, fds[1], recvmmsg(fds[0], two, 2, 0, NULL));
    NOTE_AFTER(say_hello, fds[1], recvmmsg(fds[0], two, 2, MSG_WAITFORONE, NULL));
    NOTE(sendmmsg(fds[1], two, 2, 0));
    NOTE(recvmmsg(fds[0], two, 2, 0, &(struct timespec){}));
    NOTE(recvmmsg(fds[0], two, 2, MSG_WAITFORONE, &(struct timespec){.tv_sec = 100}));
    hang_up(fds[0]);
    say_hello(fds[1]);
    NOTE(read(fds[1], buffer, 100));
    hang_up(fds[1]);

    /* The sender is writable all along, though its target is full. */
    struct sockaddr_un target;
    fds[0] = socket(AF_UNIX, SOCK_DGRAM, 0);
    size = bind_unix(fds[0], &target);
    for (bool full = false; !full;) {
        fds[1] = socket(AF_UNIX, SOCK_DGRAM, 0);
        if (!(full = sendto(fds[1], "x", 1, MSG_DONTWAIT, &target, size) < 0))
            hang_up(fds[1]);
    }
    NOTE_AFTER(take_one, fds[0], sendto(fds[1], "x", 1, 0, &target, size));
    close_both(fds);
}

static void connect_to_listener(int listener)
{
    struct sockaddr_in address;
    CHECK_OK(getsockname(listener, &address, &(socklen_t){sizeof address}));
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(connect(fd, &address, sizeof address));
    hang_up(fd);
}

static void accept_one(int listener)
{
    hang_up(accept(listener, NULL, NULL));
}

SCRIPT(connections)
{
    struct sockaddr_in address, from;
    int listener = bind_loopback(SOCK_STREAM, &address), fd = socket(AF_INET, SOCK_STREAM, 0),
        accepted;
    NOTE(connect(fd, &address, sizeof address));
    NOTE(accept(listener, NULL, NULL));
    NOTE(read(fd, buffer, 1));
    NOTE(connect(fd, &address, 1));
    NOTE(connect(-1, &address, sizeof address));
    CHECK_OK(listen(listener, 0));
    NOTE(read(listener, buffer, 1));
    socklen_t size = sizeof from;
    NOTE_AFTER(connect_to_listener, listener,
               (accepted = accept4(listener, &from, &size, SOCK_CLOEXEC)) > 0);
    NOTE(size + fcntl(accepted, F_GETFD) + fcntl(accepted, F_GETFL) + fcntl(listener, F_GETFL));
    hang_up(accepted);
    NOTE(accept4(listener, NULL, NULL, -1));
    set_timeout(listener, SO_RCVTIMEO, 2000);
    NOTE(accept(listener, NULL, NULL));
    CHECK_OK(fcntl(listener, F_SETFL, O_NONBLOCK));
    NOTE(accept(listener, NULL, NULL));

    NOTE(connect(fd, &address, sizeof address));
    NOTE(fcntl(fd, F_GETFL));
    NOTE(connect(fd, &address, sizeof address));
    NOTE(accept(fd, NULL, NULL));
    /* The backlog is full, so this one hangs. */
    CHECK_EQ(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1), 1);
    int late = socket(AF_INET, SOCK_STREAM, 0);
    set_timeout(late, SO_SNDTIMEO, 2000);
    NOTE(connect(late, &address, sizeof address));
    NOTE(connect(late, &address, sizeof address));
    close_both((int[]){late, fd});
    hang_up(listener);

    struct sockaddr_un path;
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    size = bind_unix(listener, &path);
    CHECK_OK(listen(listener, 0));
    int clients[2] = {socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0)};
    NOTE(connect(clients[0], &path, size));
    set_timeout(clients[1], SO_SNDTIMEO, 2000);
    NOTE(connect(clients[1], &path, size));
    set_timeout(clients[1], SO_SNDTIMEO, 0);
    NOTE_AFTER(accept_one, listener, connect(clients[1], &path, size));
    close_both(clients);
    hang_up(listener);
}

static void count_seven(int fd)
{
    CHECK_OK(eventfd_write(fd, 7));
}

static void type_a_line(int fd)
{
    CHECK_EQ(write(fd, "line\n", 5), 5);
}

static void drain_now(int fd)
{
    while (recv(fd, buffer, LARGE, MSG_DONTWAIT) > 0)
        ;
}

SCRIPT(files_and_devices)
{
    int file = memfd_create("file", 0), fds[2];
    NOTE(write(file, sent, LARGE));
    NOTE(read(file, buffer, 10));
    lseek(file, 0, SEEK_SET);
    NOTE(read(file, buffer, LARGE));
    unix_pair(fds, SOCK_STREAM);
    while (send(fds[1], sent, LARGE, MSG_DONTWAIT) > 0)
        ;
    NOTE_AFTER(drain_now, fds[0], sendfile(fds[1], file, &(off_t){}, 100));
    close_both(fds);
    hang_up(file);

    /* The same number is now a socket, and then a device. */
    unix_pair(fds, SOCK_STREAM);
    NOTE_AFTER(say_hello, fds[1], read(fds[0], buffer, 10));
    close_both(fds);
    file = open("/dev/zero", O_RDWR);
    NOTE(read(file, buffer, LARGE));
    NOTE(write(file, buffer, LARGE));
    hang_up(file);
    file = open(".", O_RDONLY);
    NOTE(read(file, buffer, 1));
    hang_up(file);

    eventfd_t value = 0;
    file = eventfd(0, 0);
    NOTE(read(file, buffer, 1));
    NOTE_AFTER(count_seven, file, eventfd_read(file, &value));
    NOTE(value);
    hang_up(file);
    file = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK_OK(timerfd_settime(file, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL));
    NOTE(read(file, &value, sizeof value));
    hang_up(file);

    struct termios modes;
    CHECK_OK(openpty(&fds[1], &fds[0], NULL, NULL, NULL));
    NOTE_AFTER(type_a_line, fds[1], read(fds[0], buffer, 100));
    CHECK_OK(tcgetattr(fds[0], &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 0;
    CHECK_OK(tcsetattr(fds[0], TCSANOW, &modes));
    NOTE(read(fds[0], buffer, 100));
    close_both(fds);
}
