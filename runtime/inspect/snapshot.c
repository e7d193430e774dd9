/* A thread copies itself, in a handler of SIGURG, which is ignored by default and so does no harm
 * if it comes late:
 *
 *   IDLE -> the thread's id    the asker; and back, if it gives up
 *   the id -> COPYING -> IDLE  the handler
 */
#include "inspect/snapshot.h"

#include "inspect/peek.h"
#include "sys/futex.h"
#include "sys/signal_chain.h"
#include "sys/thread.h"

#include <signal.h>

enum {
    IDLE = 0,
    COPYING = INT32_MAX,
    PAGE = 4096
};
#define PATIENCE RAMIE_SECOND

static _Atomic uint32_t request;
static ramie_snapshot *requested;
static struct sigaction hosts_action;

/* Up to `end`, or to the first page that is not there. */
static void copy_stack(ramie_snapshot *snapshot, uintptr_t start, uintptr_t end)
{
    if (end - start > sizeof snapshot->stack)
        end = start + sizeof snapshot->stack;
    snapshot->start = start;
    snapshot->size = 0;
    for (uintptr_t at = start, next; at < end; at = next) {
        next = (at | (PAGE - 1)) + 1 < end ? (at | (PAGE - 1)) + 1 : end;
        if (!ramie_peek_bytes(snapshot->stack + snapshot->size, (const void *)at, next - at))
            break;
        snapshot->size += next - at;
    }
}

bool ramie_snapshot_parked(ramie_snapshot *snapshot, const void *sp, const ramie_stack *stack)
{
    uintptr_t saved[2];
    copy_stack(snapshot, (uintptr_t)sp, (uintptr_t)stack);
    if (snapshot->size < sizeof saved)
        return false;
    memcpy(saved, snapshot->stack, sizeof saved);
    memset(snapshot->registers, 0, sizeof snapshot->registers);
    snapshot->pc = saved[0];
    snapshot->registers[RAMIE_FP] = saved[1];
    snapshot->registers[RAMIE_SP] = (uintptr_t)sp + sizeof saved + RAMIE_MACHINE_RED_ZONE;
    return true;
}

static void copy_registers(ramie_snapshot *snapshot, const mcontext_t *context)
{
#ifdef __x86_64__
    static const int order[RAMIE_REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                               REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < RAMIE_REGISTERS; i++)
        snapshot->registers[i] = (uint64_t)context->gregs[order[i]];
    snapshot->pc = (uint64_t)context->gregs[REG_RIP];
#else
    memcpy(snapshot->registers, context->regs, sizeof context->regs);
    snapshot->registers[RAMIE_SP] = context->sp;
    snapshot->pc = context->pc;
#endif
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    uint32_t own = (uint32_t)gettid();
    if (ramie_cas(&request, &own, COPYING, acquire)) {
        copy_registers(requested, &((ucontext_t *)context)->uc_mcontext);
        copy_stack(requested, requested->registers[RAMIE_SP] - RAMIE_MACHINE_RED_ZONE, UINTPTR_MAX);
        requested->fiber = ramie_this_thread()->fiber;
        ramie_store(&request, IDLE, release);
        ramie_futex_wake(&request);
    } else {
        ramie_signal_pass_on(&hosts_action, number, info, context);
    }
    errno = saved_errno;
}

void ramie_snapshots_begin(void)
{
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigaction(SIGURG, NULL, &hosts_action);
    sigaction(SIGURG, &action, NULL);
}

void ramie_snapshots_end(void)
{
    sigaction(SIGURG, &hosts_action, NULL);
}

bool ramie_snapshot_thread(ramie_snapshot *snapshot, pid_t id)
{
    requested = snapshot;
    ramie_store(&request, (uint32_t)id, release);
    ramie_time deadline =
        ramie_syscall(tgkill, getpid(), id, SIGURG) ? 0 : ramie_clock() + PATIENCE;
    for (uint32_t state; (state = ramie_load(&request, acquire)) != IDLE;) {
        if (state == COPYING)
            ramie_futex_wait(&request, state, RAMIE_FOREVER);
        else if (!ramie_futex_wait(&request, state, deadline) &&
                 ramie_cas(&request, &state, IDLE, relaxed))
            return false;
    }
    return true;
}
