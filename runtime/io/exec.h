/* Starting a program. posix_spawn() will not do: it cannot tie a child to its lifeline before the
 * exec, and a parent that was killed before doing so itself would leave the child running. */
#pragma once

#include <ramie/process.h>

enum {
    RAMIE_STANDARD_STREAMS = 3
};

typedef struct ramie_exec_plan {
    const char *const *arguments;
    const ramie_process_options *options;
    int streams[RAMIE_STANDARD_STREAMS]; /* descriptors above 2, or negative to leave one alone */
    const int *lifeline; /* a close-on-exec pipe, if the child dies with its parent */
} ramie_exec_plan;

/* Blocks the thread until the exec. Returns 0, or an error with no child left. */
int ramie_exec(const ramie_exec_plan *plan, pid_t *child);

/* Blocks until a child that is ending has ended. */
void ramie_exec_reap(pid_t child);
