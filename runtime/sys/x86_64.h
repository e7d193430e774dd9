/* The context switch on x86-64.
 *
 * It is inline, declares every register clobbered and leaves by a jump. The compiler then saves
 * only what is live, and the processor's return predictor stays in step. A suspended stack holds:
 *
 *     sp + 16 + 128   the function's own frame
 *     sp + 16         its red zone
 *     sp + 8          rbp
 *     sp              where to go on
 */
#pragma once

#include "sys/base.h"

#include <string.h>

enum {
    RAMIE_MACHINE_RED_ZONE = 128
};

#ifdef __AVX512F__
#define RAMIE_AVX512_REGISTERS                                                                     \
    , "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",    \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7"
#else
#define RAMIE_AVX512_REGISTERS
#endif

#ifdef __APX_F__
#define RAMIE_APX_REGISTERS                                                                        \
    , "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25", "r26", "r27", "r28",   \
        "r29", "r30", "r31"
#else
#define RAMIE_APX_REGISTERS
#endif

/* Suspends the caller and resumes `to`, which gets `message` as its result or argument. `*from` is
 * stored only once the old stack has been left, so another thread may resume it on sight. */
RAMIE_INLINE void *ramie_machine_switch(_Atomic(void *) *from, void *to, void *message)
{
    __asm__ volatile("leaq -128(%%rsp), %%rsp\n\t"
                     "leaq 1f(%%rip), %%rax\n\t"
                     "pushq %%rbp\n\t"
                     "pushq %%rax\n\t"
                     "movq %%rsp, %%rax\n\t"
                     "movq %%rdx, %%rsp\n\t"
                     "movq %%rax, (%%rsi)\n\t"
                     "xorl %%ebp, %%ebp\n\t"
                     "popq %%rax\n\t"
                     "jmpq *%%rax\n"
                     "1:\n\t"
                     "popq %%rbp\n\t"
                     "leaq 128(%%rsp), %%rsp"
                     : "+D"(message), "+S"(from), "+d"(to)
                     :
                     : "rax", "rbx", "rcx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
                       "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "st", "st(1)",
                       "st(2)", "st(3)", "st(4)", "st(5)", "st(6)", "st(7)", "cc",
                       "memory" RAMIE_AVX512_REGISTERS RAMIE_APX_REGISTERS);
    return message;
}

/* The same for a caller that will never go on. */
[[noreturn]] RAMIE_INLINE void ramie_machine_leave(void *to, void *message)
{
    __asm__ volatile("movq %%rdx, %%rsp\n\t"
                     "xorl %%ebp, %%ebp\n\t"
                     "popq %%rax\n\t"
                     "jmpq *%%rax"
                     :
                     : "D"(message), "d"(to)
                     : "memory");
    unreachable();
}

/* The body of ramie_stack_root, and the offset in it that a fiber seems to return to. */
#define RAMIE_MACHINE_ROOT_BODY ".cfi_undefined rip\nnop\nud2\n"
enum {
    RAMIE_MACHINE_ROOT_RETURN = 1
};

/* The address of ramie_thread_local, computed afresh. */
RAMIE_INLINE void *ramie_machine_thread(void)
{
    void *thread;
    __asm__ volatile("movq %%fs:0, %0\n\t"
                     "addq ramie_thread_local@gottpoff(%%rip), %0"
                     : "=r"(thread)
                     :
                     : "cc");
    return thread;
}

/* The coroutines' switch. A suspended stack holds the callee-saved registers at `sp`, and above
 * them where to go on. Both stacks have that layout, so one frame description serves. */
enum {
    RAMIE_SAVED_REGISTERS = 6
};
#define RAMIE_MACHINE_TRANSFER_BODY                                                                \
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
    "jmpq *%rcx\n"

/* Changes a suspended stack so that, once resumed, it seems to have called function(message) in
 * place of the switch. Returns its new stack pointer. */
RAMIE_INLINE void *ramie_machine_divert(void *suspended, void (*function)(void *))
{
    uintptr_t *sp = (uintptr_t *)suspended - 1;
    memmove(sp, suspended, RAMIE_SAVED_REGISTERS * sizeof *sp);
    sp[RAMIE_SAVED_REGISTERS] = (uintptr_t)function;
    return sp;
}

#define RAMIE_MACHINE_WRAPPER_BODY(function)                                                       \
    "movq ramie_latest_caller@gottpoff(%rip), %r11\n"                                              \
    "movq (%rsp), %rax\n"                                                                          \
    "movq %rax, %fs:(%r11)\n"                                                                      \
    "subq $8, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset 8\n"                                                                   \
    "call " #function "\n"                                                                         \
    "addq $8, %rsp\n"                                                                              \
    ".cfi_adjust_cfa_offset -8\n"                                                                  \
    "movq ramie_latest_caller@gottpoff(%rip), %r11\n"                                              \
    "movq (%rsp), %rcx\n"                                                                          \
    "cmpq %rcx, %fs:(%r11)\n"                                                                      \
    "jne 1f\n"                                                                                     \
    "ret\n"                                                                                        \
    "1: addq $8, %rsp\n"                                                                           \
    ".cfi_adjust_cfa_offset -8\n"                                                                  \
    ".cfi_register %rip, %rcx\n"                                                                   \
    "jmpq *%rcx\n"
