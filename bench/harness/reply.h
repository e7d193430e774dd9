/* For servers in C that answer each read with a fixed reply. The driver's argument says whether
 * they then `close` the connection or keep it alive. */
#ifndef BENCH_REPLY_H
#define BENCH_REPLY_H

#include "harness.h"

#include <netinet/in.h>

typedef struct bench_reply {
    char text[128];
    size_t size;
    bool closes;
} bench_reply;

static inline bench_reply bench_make_reply(int argc, char **argv)
{
    BENCH_CHECK(argc == 2 && strlen(argv[1]) < 20);
    bench_reply reply = {.closes = !strcmp(argv[1], "close")};
    reply.size = (size_t)snprintf(
        reply.text, sizeof reply.text,
        "HTTP/1.1 200 OK\r\nConnection: %s\r\nContent-Length: 13\r\n\r\nHello, World!", argv[1]);
    return reply;
}

static inline struct sockaddr_in bench_loopback(void)
{
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static inline void bench_announce(int listener)
{
    struct sockaddr_in bound = {};
    BENCH_CHECK(!getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}));
    printf("127.0.0.1:%d\n", ntohs(bound.sin_port));
    BENCH_CHECK(!fflush(stdout));
}

#endif
