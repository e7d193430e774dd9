/* The body of the handoff workloads: two parties take turns through each medium of media.h. */
#ifndef BENCH_HANDOFF_H
#define BENCH_HANDOFF_H

#include "media.h"

#include <pthread.h>

typedef enum party_kind {
    FIBER,
    TASK,
    THREAD
} party_kind;

typedef struct party {
    ramie_steps steps;
    ramie_future_slot slot;
    int side;
    int64_t turns;
    ramie_fiber *fiber;
    ramie_task *task;
    pthread_t thread;
} party;

static const medium *in_use;
static int64_t ball;
static ramie_barrier introduction;

static inline void take_turn(int side, int status)
{
    BENCH_CHECK(status >= 0);
    if (in_use->reset)
        in_use->reset(side);
    BENCH_CHECK(ball++ % 2 == side);
    in_use->give(!side);
}

static void *play(void *argument)
{
    party *self = argument;
    sides[self->side].party = ramie_fiber_retain(ramie_current());
    BENCH_CHECK(ramie_barrier_wait(&introduction, RAMIE_FOREVER) >= 0);
    if (self->side)
        in_use->give(0);
    for (int64_t turn = 0; turn < self->turns; turn++)
        take_turn(self->side, in_use->wait(self->side));
    return NULL;
}

static int play_as_task(ramie_future *future, ramie_waker *waker)
{
    party *self = (party *)future;
    RAMIE_STEPS (future, waker) {
        if (self->side)
            in_use->give(0);
        for (int status; self->turns > 0; self->turns--) {
            RAMIE_AWAIT(status, in_use->future(&self->slot, self->side));
            take_turn(self->side, status);
        }
    }
    return 0;
}

static void start_party(party *one, party_kind kind)
{
    if (kind == FIBER)
        one->fiber = bench_spawn(play, one);
    else if (kind == TASK)
        BENCH_CHECK(ramie_task_spawn(&one->task, &one->steps.future) == 0);
    else
        BENCH_CHECK(pthread_create(&one->thread, NULL, play, one) == 0);
}

static void join_party(party *one, party_kind kind)
{
    if (kind == FIBER)
        bench_join(one->fiber);
    else if (kind == TASK)
        BENCH_CHECK(ramie_task_join(one->task, NULL, RAMIE_FOREVER) == 0);
    else
        BENCH_CHECK(pthread_join(one->thread, NULL) == 0);
}

/* A whole main(). Tasks play only with tasks. */
static int run_handoffs(int argc, char **argv, party_kind first, party_kind second)
{
    open_media();
    at_once = first == TASK ? RAMIE_NOWAIT : RAMIE_FOREVER;
    BENCH_CHECK(ramie_barrier_init(&introduction, 2) == 0);
    for (in_use = media; in_use < media + sizeof media / sizeof *media; in_use++) {
        if (!bench_wanted(in_use->name) || (first == TASK && !in_use->future))
            continue;
        /* Beside a thread's wake-up, no medium is slow. */
        int64_t turns =
            bench_share(bench_size(argc, argv), second == THREAD ? 1 : in_use->slowness);
        static party parties[2];
        ball = 0;
        int64_t start = bench_now();
        for (int side = 0; side < 2; side++) {
            parties[side] =
                (party){.steps.future.poll = play_as_task, .side = side, .turns = turns};
            start_party(&parties[side], side ? second : first);
        }
        join_party(&parties[0], first);
        join_party(&parties[1], second);
        bench_report_time(in_use->name, start, 2 * turns);
        BENCH_CHECK(ball == 2 * turns);
    }
    return EXIT_SUCCESS;
}

#endif
