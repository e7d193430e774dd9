/* The lock on a worker's queues, biased so that its owner needs no locked instruction.
 *
 * A Chase-Lev deque fences on every pop, though steals are rare. Here the cost falls on the guest:
 *
 *   BIASED -> ASKED     a guest
 *   ASKED  -> SHARED    the owner at its next entry or, if it is computing, a guest after
 * membarrier SHARED -> BIASED    the owner, after many entries with no guest
 *
 * While SHARED it is Dekker's lock between `inside` and `guest`, so a worker that is robbed often
 * pays one exchange an entry and nobody pays for membarrier. Guests never wait for the owner.
 * `mode` counts up through the states, so a slow guest cannot confirm an old request. */
#pragma once

#include "sys/atomic.h"

enum {
    RAMIE_GATE_BIASED = 0,
    RAMIE_GATE_ASKED = 1,
    RAMIE_GATE_SHARED = 2,
    RAMIE_GATE_STATE = 3
};

/* Entries with no guest before the bias returns: worth about one membarrier. */
enum {
    RAMIE_GATE_CALM = 4096
};

typedef struct ramie_gate {
    _Atomic uint32_t mode;
    _Atomic bool inside; /* the owner */
    _Atomic bool guest;
    uint16_t calm; /* entries since the last guest; under the lock */
} ramie_gate;

/* At each start, before any gate is used. Without membarrier, gates stay SHARED. */
void ramie_gates_prepare(void);
RAMIE_HIDDEN extern bool ramie_gates_may_bias;

static inline void ramie_gate_init(ramie_gate *gate)
{
    *gate = (ramie_gate){.mode = RAMIE_GATE_SHARED};
}

void ramie_gate_enter_shared(ramie_gate *gate);

/* Enters if the gate is BIASED. If not, ramie_gate_enter_shared() must follow. */
RAMIE_INLINE bool ramie_gate_enter_biased(ramie_gate *gate)
{
    /* The fence between this store and this load is the membarrier of ramie_gate_open(). */
    ramie_store(&gate->inside, true, relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return ramie_likely(!(ramie_load(&gate->mode, relaxed) & RAMIE_GATE_STATE));
}

RAMIE_INLINE void ramie_gate_enter(ramie_gate *gate)
{
    if (!ramie_gate_enter_biased(gate))
        ramie_gate_enter_shared(gate);
}

RAMIE_INLINE void ramie_gate_leave(ramie_gate *gate)
{
    /* Release: pairs with a guest's load in ramie_gate_try_visit(). */
    ramie_store(&gate->inside, false, release);
}

/* The owner gives up the bias before it sleeps, which spares guests the membarrier. */
void ramie_gate_share(ramie_gate *gate);

/* Makes the gate SHARED, at least for a moment. */
void ramie_gate_open(ramie_gate *gate);

/* Whether the gate is SHARED and its owner outside. If so, the caller sees the owner's earlier
 * entries, and the owner's later ones see the caller's earlier sequentially consistent writes. */
bool ramie_gate_at_rest(ramie_gate *gate);

/* A guest enters and leaves. Entering fails if someone is inside. */
bool ramie_gate_try_visit(ramie_gate *gate);
void ramie_gate_end_visit(ramie_gate *gate);
