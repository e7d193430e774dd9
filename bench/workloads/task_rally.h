/* The body of task-pingpong and task-timeout: rally.h between two stackless tasks. Each of them
 * defines the future of a receive. */
#ifndef BENCH_TASK_RALLY_H
#define BENCH_TASK_RALLY_H

#include "../harness/fibers.h"

typedef struct player {
    ramie_steps steps;
    ramie_future_slot wait, limit;
    ramie_chan *in, *out;
    int64_t trips, ball;
} player;

static ramie_future *receive(player *self);

static int play(ramie_future *future, ramie_waker *waker)
{
    player *self = (player *)future;
    int status = 0;
    RAMIE_STEPS (future, waker) {
        for (; self->trips > 0 && status == 0; self->trips--) {
            RAMIE_AWAIT(status, receive(self));
            BENCH_CHECK(status == 0);
            self->ball++;
            RAMIE_AWAIT(status,
                        ramie_future_case(&self->wait, ramie_case_send(self->out, &self->ball)));
        }
    }
    return status;
}

static void *rally(void *size)
{
    int64_t trips = bench_integer(size), ball = 0;
    ramie_chan *chans[2];
    ramie_task *tasks[2];
    for (int i = 0; i < 2; i++)
        BENCH_CHECK(ramie_chan_new(&chans[i], sizeof ball, 1) == 0);
    int64_t start = bench_now();
    for (int i = 0; i < 2; i++) {
        player one = {.steps.future.poll = play, .in = chans[i], .out = chans[!i], .trips = trips};
        BENCH_CHECK(ramie_task_spawn_copy(&tasks[i], &one.steps.future, sizeof one) == 0);
    }
    BENCH_CHECK(ramie_chan_send(chans[0], &ball, RAMIE_FOREVER) == 0);
    for (int i = 0, status; i < 2; i++)
        BENCH_CHECK(ramie_task_join(tasks[i], &status, RAMIE_FOREVER) == 0 && status == 0);
    bench_report_time("time", start, trips);
    BENCH_CHECK(ramie_chan_recv(chans[0], &ball, RAMIE_NOWAIT) == 0 && ball == 2 * trips);
    return NULL;
}

#endif
