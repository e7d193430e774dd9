/* What a worker starts must not inherit its one CPU. */
#pragma once

#include "auto/interpose.h"

#include <sched.h>

typedef struct ramie_auto_pinning {
    bool lifted;
    cpu_set_t cpus[8];
} ramie_auto_pinning;

/* Gives a worker's thread the process's original mask, and takes it back. Both keep errno. */
void ramie_auto_unpin(ramie_auto_pinning *pinning);
void ramie_auto_repin(const ramie_auto_pinning *pinning);

#define ramie_auto_unpinned(expression)                                                            \
    ({                                                                                             \
        ramie_auto_pinning pinning;                                                                \
        ramie_auto_unpin(&pinning);                                                                \
        auto started = (expression);                                                               \
        ramie_auto_repin(&pinning);                                                                \
        started;                                                                                   \
    })
