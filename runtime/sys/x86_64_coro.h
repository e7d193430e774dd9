/* The coroutines' switch on x86-64: a function that its callers reach by a tail call, and that
 * leaves by a jump straight to the other side's call site. The inline switch would need a `ret`
 * from ramie_coro_resume() or ramie_coro_yield() after it, which is always mispredicted.
 *
 * A suspended stack holds the six callee-saved registers at `sp`, and above them where to go on. */
#pragma once

#include "sys/x86_64.h"

#include <string.h>

enum {
    RAMIE_SAVED_REGISTERS = 6
};

/* Suspends the caller and resumes `to`, which gets `message` as its result or argument. `*from` is
 * stored once the old stack has been left. Each direction has a copy, so that each final jump has
 * few targets, and with the result type that a tail call needs. */
RAMIE_HIDDEN void *ramie_machine_transfer(_Atomic(void *) *from, void *to, void *message);
RAMIE_HIDDEN int ramie_machine_transfer_int(_Atomic(void *) *from, void *to, void *message);

/* Defines one, at file scope. Both stacks have the same layout, so one frame description serves. */
#define RAMIE_MACHINE_TRANSFER(name)                                                               \
    ".pushsection .text\n"                                                                         \
    ".p2align 6\n"                                                                                 \
    ".globl " #name "\n"                                                                           \
    ".hidden " #name "\n"                                                                          \
    ".type " #name ", @function\n"                                                                 \
    "" #name ":\n"                                                                                 \
    ".cfi_startproc\n"                                                                             \
    ".irp saved, rbp, rbx, r12, r13, r14, r15\n"                                                   \
    "pushq %\\saved\n"                                                                             \
    ".cfi_adjust_cfa_offset 8\n"                                                                   \
    ".cfi_rel_offset %\\saved, 0\n"                                                                \
    ".endr\n"                                                                                      \
    "movq %rsp, %rax\n"                                                                            \
    "movq %rsi, %rsp\n"                                                                            \
    "movq %rax, (%rdi)\n"                                                                          \
    ".irp saved, r15, r14, r13, r12, rbx, rbp\n"                                                   \
    "popq %\\saved\n"                                                                              \
    ".cfi_adjust_cfa_offset -8\n"                                                                  \
    ".cfi_restore %\\saved\n"                                                                      \
    ".endr\n"                                                                                      \
    "movq %rdx, %rax\n"                                                                            \
    "movq %rdx, %rdi\n"                                                                            \
    "popq %rcx\n"                                                                                  \
    ".cfi_adjust_cfa_offset -8\n"                                                                  \
    ".cfi_register %rip, %rcx\n"                                                                   \
    "jmpq *%rcx\n"                                                                                 \
    ".cfi_endproc\n"                                                                               \
    ".size " #name ", . - " #name "\n"                                                             \
    ".popsection\n"

/* Turns the result of ramie_machine_prepare() into a stack that the above can resume. */
RAMIE_INLINE void *ramie_machine_prepare_transfer(void *prepared)
{
    uintptr_t *sp = (uintptr_t *)prepared - RAMIE_SAVED_REGISTERS;
    return memset(sp, 0, RAMIE_SAVED_REGISTERS * sizeof *sp);
}

/* Changes a suspended stack so that, once resumed, it seems to have called function(message) in
 * place of the switch. Returns its new stack pointer. */
RAMIE_INLINE void *ramie_machine_divert(void *suspended, void (*function)(void *))
{
    uintptr_t *sp = (uintptr_t *)suspended - 1;
    memmove(sp, suspended, RAMIE_SAVED_REGISTERS * sizeof *sp);
    sp[RAMIE_SAVED_REGISTERS] = (uintptr_t)function;
    return sp;
}
