/* Threads that a test interleaves as it likes, one atomic access at a time, against a steered build
 * of the space. Each is a coroutine with a thread's place in the epochs, so a seed repeats. */
#pragma once

#include "support/scenario.h"

typedef struct actor {
    void (*act)(int index);
    int index;
    ramie_coro *coro;
    struct ramie_participant *participant;
    bool parked; /* in actor_await() */
    bool must_give_up;
    long steps_left;
} actor;

/* Makes an actor of `self`, which is zeroed or has ended. */
void actor_start(actor *self, void (*act)(int index), int index);

/* Lets it make up to `steps` atomic accesses. Returns false once it has ended. */
bool actor_run(actor *self, long steps);

/* Runs them in random bursts until each has ended or is parked; returns how many are parked. */
int actors_interleave(actor *actors, int count, uint64_t *random);

/* In an actor: waits for a case, which it frees, until it is woken or `must_give_up`. */
int actor_await(ramie_case *cases, uint32_t count);

/* The allocation with this number fails, counted from now; 0 for none. Returns whether the one that
 * was chosen before has failed. */
bool actors_fail_allocation(long number);
