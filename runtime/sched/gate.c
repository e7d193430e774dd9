#include "sched/gate.h"

#include "sched/idle.h"
#include "sched/observer.h"
#include "sys/syscall.h"

#include <linux/membarrier.h>

enum {

    /* How long a guest waits for the owner's consent: about a microsecond. */
    CONSENT_SPINS = 48,
};

bool ramie_gates_may_bias;

void ramie_gates_prepare(void)
{
    ramie_gates_may_bias =
        !ramie_syscall(membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}

static uint32_t state_of(uint32_t mode)
{
    return mode & RAMIE_GATE_STATE;
}

static uint32_t with_state(uint32_t mode, uint32_t state)
{
    return mode - state_of(mode) + state;
}

void ramie_gate_enter_shared(ramie_gate *gate)
{
    /* Sequentially consistent, as in ramie_gate_try_visit(): at least one side sees the other. */
    ramie_exchange(&gate->inside, true, seq_cst);
    for (unsigned turns = 0; ramie_load(&gate->guest, seq_cst);)
        ramie_backoff(&turns);

    uint32_t mode = ramie_load(&gate->mode, relaxed);
    if (state_of(mode) == RAMIE_GATE_ASKED) {
        ramie_store(&gate->mode, with_state(mode, RAMIE_GATE_SHARED), release);
        gate->calm = 0;
    } else if (++gate->calm == RAMIE_GATE_CALM) {
        gate->calm = 0;
        /* A sleeper relies on the exchange above to be seen by ramie_idle_notify(). */
        if (ramie_gates_may_bias && !ramie_idle_wanting() && !ramie_observing())
            ramie_store(&gate->mode, with_state(mode, RAMIE_GATE_STATE) + 1, relaxed);
    }
}

void ramie_gate_share(ramie_gate *gate)
{
    uint32_t mode = ramie_load(&gate->mode, relaxed);
    if (state_of(mode) != RAMIE_GATE_SHARED)
        ramie_store(&gate->mode, with_state(mode, RAMIE_GATE_SHARED), release);
}

void ramie_gate_open(ramie_gate *gate)
{
    uint32_t mode = ramie_load(&gate->mode, relaxed);
    uint32_t asked = with_state(mode, RAMIE_GATE_ASKED);
    if (state_of(mode) == RAMIE_GATE_SHARED ||
        (mode != asked && !ramie_cas(&gate->mode, &mode, asked, seq_cst) && mode != asked))
        return;
    for (unsigned spins = 0; spins < CONSENT_SPINS; spins++) {
        ramie_relax();
        if (ramie_load(&gate->mode, relaxed) != asked)
            return;
    }
    /* After this, an owner that entered without seeing the request is seen to be inside. */
    if (!ramie_syscall(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
        ramie_cas(&gate->mode, &asked, with_state(asked, RAMIE_GATE_SHARED), seq_cst);
}

bool ramie_gate_at_rest(ramie_gate *gate)
{
    /* The first load of `mode` acquires the membarrier or consent that makes `inside` trustworthy.
     * The second catches an owner that has restored the bias and left in between. */
    uint32_t mode = ramie_load(&gate->mode, seq_cst);
    return state_of(mode) == RAMIE_GATE_SHARED && !ramie_load(&gate->inside, seq_cst) &&
           ramie_load(&gate->mode, seq_cst) == mode;
}

bool ramie_gate_try_visit(ramie_gate *gate)
{
    if (ramie_exchange(&gate->guest, true, seq_cst))
        return false;
    if (!ramie_gate_at_rest(gate)) {
        ramie_gate_end_visit(gate);
        return false;
    }
    gate->calm = 0;
    return true;
}

void ramie_gate_end_visit(ramie_gate *gate)
{
    /* Release: pairs with the next guest's exchange and with the owner's wait. */
    ramie_store(&gate->guest, false, release);
}
