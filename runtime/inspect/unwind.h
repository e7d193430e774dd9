/* Backtraces and their symbols, through elfutils' libdw. It is loaded only when a dump is asked
 * for, so that no other program needs it. */
#pragma once

#include "inspect/snapshot.h"

#include <stdio.h>

enum {
    RAMIE_MAX_FRAMES = 100
};

typedef struct ramie_unwinder ramie_unwinder;

/* Returns NULL, and why in `*problem`, if there can be no backtraces. One exists at a time. */
ramie_unwinder *ramie_unwinder_new(const char **problem);
void ramie_unwinder_free(ramie_unwinder *unwinder);

/* Stores an address within the current instruction of each frame, and returns how many. */
size_t ramie_unwind(ramie_unwinder *unwinder, const ramie_snapshot *snapshot,
                    uintptr_t frames[RAMIE_MAX_FRAMES]);

/* The function, then the file and line or else the library. */
void ramie_unwinder_print(ramie_unwinder *unwinder, FILE *out, uintptr_t frame);
