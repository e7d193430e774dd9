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

#ifdef __AVX512F__
#define RAMIE_AVX512_REGISTERS                                                                     \
    , "xmm16", "xmm17", "xmm18", "xmm19", "xmm20", "xmm21", "xmm22", "xmm23", "xmm24", "xmm25",    \
        "xmm26", "xmm27", "xmm28", "xmm29", "xmm30", "xmm31", "k0", "k1", "k2", "k3", "k4", "k5",  \
        "k6", "k7"
#else
#define RAMIE_AVX512_REGISTERS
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
                       "memory" RAMIE_AVX512_REGISTERS);
    return message;
}

/* The same for a caller that will never go on. */
RAMIE_INLINE _Noreturn void ramie_machine_leave(void *to, void *message)
{
    __asm__ volatile("movq %%rdx, %%rsp\n\t"
                     "xorl %%ebp, %%ebp\n\t"
                     "popq %%rax\n\t"
                     "jmpq *%%rax"
                     :
                     : "D"(message), "d"(to)
                     : "memory");
    __builtin_unreachable();
}

/* The outermost frame of every fiber, where unwinders stop. It never runs. */
RAMIE_HIDDEN extern const char ramie_stack_root[];
#define RAMIE_MACHINE_STACK_ROOT                                                                   \
    ".pushsection .text\n"                                                                         \
    ".globl ramie_stack_root\n"                                                                    \
    ".hidden ramie_stack_root\n"                                                                   \
    ".type ramie_stack_root, @function\n"                                                          \
    "ramie_stack_root:\n"                                                                          \
    ".cfi_startproc\n"                                                                             \
    ".cfi_undefined rip\n"                                                                         \
    "nop\n"                                                                                        \
    "ud2\n"                                                                                        \
    ".cfi_endproc\n"                                                                               \
    ".size ramie_stack_root, . - ramie_stack_root\n"                                               \
    ".popsection\n"

/* Lays out a stack below `top`, 16-byte aligned, on which a switch enters `entry`. */
RAMIE_INLINE void *ramie_machine_prepare(void *top, void (*entry)(void *))
{
    uintptr_t *sp = (uintptr_t *)top - 2;
    sp[0] = (uintptr_t)entry;
    sp[1] = (uintptr_t)(ramie_stack_root + 1);
    return sp;
}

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
