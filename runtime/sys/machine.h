/* All of the assembly: the switch between fibers, and the one between coroutines. Each
 * architecture's header supplies the instructions, and this one what they share. */
#pragma once

#if defined(__x86_64__)
#include "sys/x86_64.h"
#elif defined(__aarch64__)
#include "sys/aarch64.h"
#else
#error "Ramie has no context switch for this architecture"
#endif

#include <string.h>

/* For __asm__() at file scope: defines a hidden function. */
#define RAMIE_MACHINE_FUNCTION(name, body)                                                         \
    ".pushsection .text\n"                                                                         \
    ".p2align 6\n"                                                                                 \
    ".globl " #name "\n"                                                                           \
    ".hidden " #name "\n"                                                                          \
    ".type " #name ", %function\n" #name ":\n"                                                     \
    ".cfi_startproc\n" body ".cfi_endproc\n"                                                       \
    ".size " #name ", . - " #name "\n"                                                             \
    ".popsection\n"

/* The outermost frame of every fiber, where unwinders stop. It never runs. */
RAMIE_HIDDEN extern const char ramie_stack_root[];
#define RAMIE_MACHINE_STACK_ROOT RAMIE_MACHINE_FUNCTION(ramie_stack_root, RAMIE_MACHINE_ROOT_BODY)

/* Lays out a stack below `top`, 16-byte aligned, on which a switch enters `entry`. */
RAMIE_INLINE void *ramie_machine_prepare(void *top, void (*entry)(void *))
{
    uintptr_t *sp = (uintptr_t *)top - 2;
    sp[0] = (uintptr_t)entry;
    sp[1] = (uintptr_t)(ramie_stack_root + RAMIE_MACHINE_ROOT_RETURN);
    return sp;
}

/* The coroutines' switch: a function that its callers reach by a tail call, and that goes straight
 * to the other side's call site. The inline switch would need a `ret` from ramie_coro_resume() or
 * ramie_coro_yield() after it, which is always mispredicted.
 *
 * It suspends the caller and resumes `to`, which gets `message` as its result or argument. `*from`
 * is stored once the old stack has been left. A tail call needs a like result, hence the two names.
 */
RAMIE_HIDDEN void *ramie_machine_transfer(_Atomic(void *) *from, void *to, void *message);
RAMIE_HIDDEN int ramie_machine_transfer_int(_Atomic(void *) *from, void *to, void *message);
#define RAMIE_MACHINE_TRANSFER(name) RAMIE_MACHINE_FUNCTION(name, RAMIE_MACHINE_TRANSFER_BODY)

/* Turns the result of ramie_machine_prepare() into a stack that the above can resume. */
RAMIE_INLINE void *ramie_machine_prepare_transfer(void *prepared)
{
    uintptr_t *sp = (uintptr_t *)prepared - RAMIE_SAVED_REGISTERS;
    return memset(sp, 0, RAMIE_SAVED_REGISTERS * sizeof *sp);
}

/* The processor predicts that a `ret` goes to the latest call, which after a switch is the other
 * fiber's. If the two came from different places, that misprediction costs more than the switch.
 *
 * This defines `wrapper` to call `function`, whose arguments all fit in registers. Where a `ret`
 * would be mispredicted it returns by a jump, which is predicted from history. It helps when
 * reached by a tail call, among fibers that all wait through it. */
#define RAMIE_MACHINE_WRAP_SWITCHING(wrapper, function)                                            \
    RAMIE_MACHINE_FUNCTION(wrapper, RAMIE_MACHINE_WRAPPER_BODY(function))

/* Where this thread's latest call of a wrapper came from. */
RAMIE_HIDDEN extern thread_local void *ramie_latest_caller;
