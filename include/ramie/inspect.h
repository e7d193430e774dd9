/* Seeing inside a running program. RAMIE_TRACE=FILE in the environment writes a timeline. */
#ifndef RAMIE_INSPECT_H
#define RAMIE_INSPECT_H

#include <ramie/base.h>

#include <stdio.h>

RAMIE_BEGIN_DECLS

/* Writes to `fd` every fiber, and every plain thread that waits in Ramie: its name and state, what
 * it waits for and for how long, and its backtrace, with equal ones grouped. It names cycles of
 * mutexes and joins. It needs no worker and stops none, and blocks the calling thread.
 *
 * Backtraces need libdw.so.1, which is loaded on demand. A thread's own comes through a SIGURG,
 * under a handler that is there only for the dump, so a system call that is not restarted may get
 * EINTR. */
RAMIE_API int ramie_dump(int fd);

/* From now on `signal`, such as SIGQUIT, writes a dump to standard error and the process goes on.
 * This takes over the signal's handler, and starts a thread that sleeps until it comes. */
RAMIE_API int ramie_dump_on_signal(int signal);

/* Of the workers and their fibers, over every start of the runtime. */
typedef struct ramie_counters {
    /* Totals. */
    uint64_t fibers_spawned;
    uint64_t fibers_ended;
    uint64_t steals;
    uint64_t jobs_stolen; /* a job is a fiber, a task or a fork */
    uint64_t worker_sleeps;
    uint64_t timers_fired;
    uint64_t descriptor_events;
    uint64_t spares_started;
    /* At this moment. */
    uint64_t fibers;
    uint64_t jobs_queued;
    uint64_t threads; /* of workers and spares */
    uint64_t threads_idle;
    uint64_t threads_stuck;
    uint64_t threads_benched; /* workers without which the program runs faster */
    uint64_t stacks;          /* in use, or kept for reuse */
} ramie_counters;

/* Neither starts the runtime. The second writes Prometheus's text format, and returns 0 or -EIO. */
RAMIE_API ramie_counters ramie_counters_read(void);
RAMIE_API int ramie_counters_print(FILE *out);

RAMIE_END_DECLS

#endif
