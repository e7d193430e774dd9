/* A deterministic scheduler for tests: one thread, an order of fibers drawn from a seed, and a
 * virtual clock. docs/simulation.md is the guide. */
#ifndef RAMIE_SIMULATION_H
#define RAMIE_SIMULATION_H

#include <ramie/time.h>

#include <stdio.h>

RAMIE_BEGIN_DECLS

/* A zero field means its default. */
typedef struct ramie_simulation {
    /* The same program with the same seed runs in the same order. Zero is a seed like any other. */
    uint64_t seed;
    /* Most times that a fiber is resumed. Default: 100,000,000. */
    uint64_t max_turns;
    /* The real time that it gives a descriptor to become ready before it reports a deadlock, and a
     * child process to end before it moves the clock. Default: 1 s. */
    int64_t patience;
    /* Of each fiber. Default: 256 KiB. */
    size_t stack_size;
    /* Where a run that does not end is described. Default: standard error. */
    FILE *report;
} ramie_simulation;

typedef struct ramie_simulation_outcome {
    void *result;    /* of the function, if it returned */
    int64_t elapsed; /* on the virtual clock */
    uint64_t turns;
    uint64_t order; /* a digest of which fiber ran when: equal for a run and its replay */
} ramie_simulation_outcome;

/* Runs fn(arg) as a fiber on the calling plain thread, until it and all the fibers and tasks that
 * it started have ended. They must share no channel, lock or space with other threads. `options`
 * and `outcome` may be NULL.
 *
 * Returns 0; -EDEADLK if all wait for ever, or -ELOOP after `max_turns`; or an error of
 * ramie_scheduler_install() or ramie_spawn(). After the first two errors it has reported the seed
 * and each fiber's wait, and cancelled the fibers so that they clean up. Any that still do not end
 * are never run again, and their memory is not freed. */
RAMIE_API int ramie_simulate(void *(*fn)(void *), void *arg, const ramie_simulation *options,
                             ramie_simulation_outcome *outcome);

/* A number below `bound`, for a test's own choices. In a simulation it follows from the seed. */
RAMIE_API uint32_t ramie_simulation_random(uint32_t bound);

RAMIE_END_DECLS

#endif
