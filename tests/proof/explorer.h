/* Runs a few threads of the shipped code through every interleaving of their atomic accesses that
 * has at most so many preemptions (Musuvathi and Qadeer's bound), and then through seeded random
 * ones.
 *
 * A run fails on a failed CHECK, a deadlock, an endless loop, or an atomic access to freed memory.
 * One thread runs at a time, so this covers sequential consistency only: weaker orderings are
 * argued beside the code. */
#pragma once

enum {
    MODEL_THREADS = 4
};

typedef struct model {
    const char *name;
    void (*set_up)(void);
    void (*threads[MODEL_THREADS])(void);
    void (*check)(void);  /* once all have returned; optional */
    unsigned preemptions; /* with two threads, RAMIE_PREEMPTIONS adds to it */
} model;

void explore(const model *to_explore);

/* For a model's threads: blocks until another has set the flag. */
void model_await(const bool *flag);
