/* Plain blocking code, which Ramie runs on fibers and the peer on a thread for each caller. */
#ifndef BENCH_BLOCKING_H
#define BENCH_BLOCKING_H

#include "../harness/harness.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

/* Runs caller(0) to caller(count - 1) at once, and returns when all have. */
typedef void bench_crowd(intptr_t count, void *(*caller)(void *));

static inline int64_t bench_cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (int64_t)used.tv_sec * 1000000000 + used.tv_nsec;
}

static inline void bench_allow_descriptors(void)
{
    struct rlimit limit;
    BENCH_CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    BENCH_CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

/* ---- Pairs of callers pass a number back and forth over a socket ---- */

enum {
    BENCH_PAIRS = 500
};

static int bench_sockets[2 * BENCH_PAIRS];
static int64_t bench_trips;

static inline void *bench_converse(void *index)
{
    int fd = bench_sockets[(intptr_t)index];
    bool asks = (intptr_t)index % 2;
    for (int64_t trip = 0, heard; trip < bench_trips; trip++) {
        BENCH_CHECK(!asks || write(fd, &trip, sizeof trip) == sizeof trip);
        BENCH_CHECK(read(fd, &heard, sizeof heard) == sizeof heard && heard == trip);
        BENCH_CHECK(asks || write(fd, &trip, sizeof trip) == sizeof trip);
    }
    return NULL;
}

static inline int bench_conversations(int64_t trips, bench_crowd *crowd)
{
    bench_allow_descriptors();
    bench_trips = bench_share(trips, BENCH_PAIRS);
    for (int i = 0; i < BENCH_PAIRS; i++)
        BENCH_CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, bench_sockets + 2 * i) == 0);
    int64_t start = bench_cpu_time();
    crowd(2 * BENCH_PAIRS, bench_converse);
    bench_report("cpu", (double)(bench_cpu_time() - start) / (double)(bench_trips * BENCH_PAIRS));
    return EXIT_SUCCESS;
}

#endif
