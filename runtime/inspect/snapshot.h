/* A copy of a computation's registers and of the top of its stack, from which to unwind at leisure.
 */
#pragma once

#include "sys/stack.h"

#include <sys/types.h>

/* DWARF's numbers. */
#ifdef __x86_64__
enum {
    RAMIE_FP = 6,
    RAMIE_SP = 7,
    RAMIE_REGISTERS = 17
};
#else
enum {
    RAMIE_FP = 29,
    RAMIE_SP = 31,
    RAMIE_REGISTERS = 32
};
#endif

typedef struct ramie_snapshot {
    uint64_t pc, registers[RAMIE_REGISTERS];
    const struct ramie_fiber *fiber; /* of a thread: what it was running */
    uintptr_t start;                 /* where `stack` was copied from */
    size_t size;
    char stack[1 << 20];
} ramie_snapshot;

/* Of a context suspended at `sp` on `stack`. */
bool ramie_snapshot_parked(ramie_snapshot *snapshot, const void *sp, const ramie_stack *stack);

/* Of a thread, between a begin and an end. It fails if the thread does not take a signal soon. One
 * thread calls these at a time. */
void ramie_snapshots_begin(void);
bool ramie_snapshot_thread(ramie_snapshot *snapshot, pid_t id);
void ramie_snapshots_end(void);
