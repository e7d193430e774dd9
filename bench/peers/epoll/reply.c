/* The floor: one thread, one edge-triggered epoll set, and one recv and one send a request. */
#include "../../harness/reply.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

static bench_reply reply;

static void watch(int set, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET, .data.fd = fd};
    BENCH_CHECK(!epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
}

/* Returns whether the connection is still open. */
static bool answer(int fd)
{
    char request[1024];
    ssize_t size = recv(fd, request, sizeof request, 0);
    bool open = size > 0 ? send(fd, reply.text, reply.size, MSG_NOSIGNAL) > 0 && !reply.closes
                         : size < 0 && errno == EAGAIN;
    if (!open)
        close(fd);
    return open;
}

int main(int argc, char **argv)
{
    reply = bench_make_reply(argc, argv);
    struct sockaddr_in address = bench_loopback();
    int set = epoll_create1(0), listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    BENCH_CHECK(!setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
    BENCH_CHECK(!bind(listener, (struct sockaddr *)&address, sizeof address));
    BENCH_CHECK(!listen(listener, INT32_MAX));
    watch(set, listener);
    bench_announce(listener);
    for (;;) {
        struct epoll_event events[256];
        for (int i = 0, count = epoll_wait(set, events, 256, -1); i < count; i++) {
            if (events[i].data.fd != listener) {
                answer(events[i].data.fd);
                continue;
            }
            for (int fd; (fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;)
                if (answer(fd))
                    watch(set, fd);
        }
    }
}
