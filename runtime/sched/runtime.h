/* The runtime's lifetime, as the rest of it sees it. */
#pragma once

#include "sched/worker.h"

int ramie_runtime_hold_outside(void);
void ramie_runtime_drop_outside(void);

/* Starts the runtime if need be, and keeps ramie_stop() waiting until the matching drop, which any
 * thread may make. A fiber holds it by being counted as spawned and not finished. `worker` is the
 * calling thread's; with one, it cannot fail. Under an isolated host it holds that instead. */
RAMIE_INLINE int ramie_runtime_hold(ramie_worker *worker)
{
    if (ramie_unlikely(!worker))
        return ramie_runtime_hold_outside();
    ramie_tally_add(worker, RAMIE_HELD, 1);
    return 0;
}

RAMIE_INLINE void ramie_runtime_drop(ramie_worker *worker)
{
    if (ramie_likely(worker))
        ramie_tally_add(worker, RAMIE_DROPPED, 1);
    else
        ramie_runtime_drop_outside();
}

/* A worker has run out of work: tells a waiting ramie_stop() to count again. */
void ramie_runtime_note_idle(void);

/* The calling thread has no worker but ends with the runtime, so its holds must not start one. */
void ramie_runtime_enlist(void);

/* How many threads can make progress at once. Valid when the settings are. */
unsigned ramie_runtime_cpus(void);

/* The settings in force. Valid while the caller holds the runtime or is one of its threads. */
const ramie_config *ramie_runtime_config(void);

/* Something that a later layer must do when the runtime's life changes. Either may be NULL. */
typedef struct ramie_lifetime_hooks {
    void (*stopped)(void); /* all holds are gone and the workers have ended */
    void (*forked)(void);  /* in the child of a fork, where the runtime counts as never started */
    struct ramie_lifetime_hooks *next;
} ramie_lifetime_hooks;

/* Once for each `hooks`, which last for ever. */
void ramie_runtime_add_hooks(ramie_lifetime_hooks *hooks);
