/* The body of pingpong and timeout: a number goes back and forth over two channels of capacity 1.
 * Each of them defines the deadline of a receive. */
#ifndef BENCH_RALLY_H
#define BENCH_RALLY_H

#include "../harness/fibers.h"

static ramie_time receive_deadline(void);

static ramie_chan *ping;
static ramie_chan *pong;

static void *return_balls(void *trips)
{
    for (int64_t i = 0; i < bench_integer(trips); i++) {
        int64_t ball;
        BENCH_CHECK(ramie_chan_recv(ping, &ball, receive_deadline()) == 0);
        ball++;
        BENCH_CHECK(ramie_chan_send(pong, &ball, RAMIE_FOREVER) == 0);
    }
    return NULL;
}

static void *rally(void *size)
{
    int64_t trips = bench_integer(size);
    int64_t ball = 0;
    BENCH_CHECK(ramie_chan_new(&ping, sizeof ball, 1) == 0);
    BENCH_CHECK(ramie_chan_new(&pong, sizeof ball, 1) == 0);
    int64_t start = bench_now();
    ramie_fiber *partner = bench_spawn(return_balls, size);
    for (int64_t i = 0; i < trips; i++) {
        BENCH_CHECK(ramie_chan_send(ping, &ball, RAMIE_FOREVER) == 0);
        BENCH_CHECK(ramie_chan_recv(pong, &ball, receive_deadline()) == 0);
    }
    bench_report_time("time", start, trips);
    bench_join(partner);
    BENCH_CHECK(ball == trips);
    return NULL;
}

#endif
