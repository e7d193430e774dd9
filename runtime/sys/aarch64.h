/* The context switch on AArch64. x86_64.h has the contract of each function.
 *
 * A suspended stack holds where to go on at `sp`, and above it the frame pointer or, in a stack
 * that has not started, the return address. */
#pragma once

#include "sys/base.h"

#ifdef __ARM_FEATURE_GCS_DEFAULT
#error "A switch would break the guarded control stack: use -mbranch-protection=pac-ret+bti"
#endif

enum {
    RAMIE_MACHINE_RED_ZONE = 0
};

#ifdef __ARM_FEATURE_SVE
#define RAMIE_SVE_REGISTERS                                                                        \
    , "p0", "p1", "p2", "p3", "p4", "p5", "p6", "p7", "p8", "p9", "p10", "p11", "p12", "p13",      \
        "p14", "p15"
#else
#define RAMIE_SVE_REGISTERS
#endif

/* A jump through x16 may land on a function's entry even under branch target identification. */
#define RAMIE_MACHINE_GO_ON "ldp x16, x30, [sp], #16\n\tmov x29, xzr\n\tbr x16\n"

RAMIE_INLINE void *ramie_machine_switch(_Atomic(void *) *from, void *to, void *message)
{
    register void *x0 __asm__("x0") = message;
    register _Atomic(void *) *x1 __asm__("x1") = from;
    register void *x2 __asm__("x2") = to;
    __asm__ volatile("adr x3, 1f\n\t"
                     "stp x3, x29, [sp, #-16]!\n\t"
                     "mov x3, sp\n\t"
                     "mov sp, x2\n\t"
                     "stlr x3, [x1]\n\t" RAMIE_MACHINE_GO_ON "1:\n\t"
                     "hint #36\n\t" /* bti j */
                     "mov x29, x30"
                     : "+r"(x0), "+r"(x1), "+r"(x2)
                     :
                     : "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14",
                       "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24", "x25",
                       "x26", "x27", "x28", "x30", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
                       "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18",
                       "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29",
                       "v30", "v31", "cc", "memory" RAMIE_SVE_REGISTERS);
    return x0;
}

[[noreturn]] RAMIE_INLINE void ramie_machine_leave(void *to, void *message)
{
    register void *x0 __asm__("x0") = message;
    __asm__ volatile("mov sp, %1\n\t" RAMIE_MACHINE_GO_ON : : "r"(x0), "r"(to) : "memory");
    unreachable();
}

/* The body of ramie_stack_root, and the offset in it that a fiber seems to return to. */
#define RAMIE_MACHINE_ROOT_BODY ".cfi_undefined x30\nnop\nbrk #0\n"
enum {
    RAMIE_MACHINE_ROOT_RETURN = 4
};

RAMIE_INLINE void *ramie_machine_thread(void)
{
    void *thread, *offset;
    __asm__ volatile("mrs %0, tpidr_el0\n\t"
                     "adrp %1, :gottprel:ramie_thread_local\n\t"
                     "ldr %1, [%1, #:gottprel_lo12:ramie_thread_local]\n\t"
                     "add %0, %0, %1"
                     : "=r"(thread), "=r"(offset));
    return thread;
}

/* The coroutines' switch. A suspended stack holds x19 to x29 and d8 to d15 at `sp`, then where to
 * go on, then the link register to go there with. It leaves by `ret`, since a call site is no
 * branch target. */
enum {
    RAMIE_SAVED_REGISTERS = 20
};
#define RAMIE_MACHINE_PAIRS(instruction)                                                           \
    instruction " x19, x20, [sp, #0]\n" instruction " x21, x22, [sp, #16]\n" instruction           \
                " x23, x24, [sp, #32]\n" instruction " x25, x26, [sp, #48]\n" instruction          \
                " x27, x28, [sp, #64]\n" instruction " d8, d9, [sp, #96]\n" instruction            \
                " d10, d11, [sp, #112]\n" instruction " d12, d13, [sp, #128]\n" instruction        \
                " d14, d15, [sp, #144]\n"
#define RAMIE_MACHINE_TRANSFER_BODY                                                                \
    "hint #34\n" /* bti c */                                                                       \
    "sub sp, sp, #176\n"                                                                           \
    ".cfi_adjust_cfa_offset 176\n" RAMIE_MACHINE_PAIRS(                                            \
        "stp") "str x29, [sp, #80]\n"                                                              \
               "stp x30, x30, [sp, #160]\n"                                                        \
               ".cfi_rel_offset x29, 80\n"                                                         \
               ".cfi_rel_offset x30, 168\n"                                                        \
               "mov x3, sp\n"                                                                      \
               "mov sp, x1\n"                                                                      \
               "stlr x3, [x0]\n" RAMIE_MACHINE_PAIRS("ldp") "ldr x29, [sp, #80]\n"                 \
                                                            "ldp x16, x30, [sp, #160]\n"           \
                                                            "add sp, sp, #176\n"                   \
                                                            ".cfi_adjust_cfa_offset -176\n"        \
                                                            ".cfi_restore x29\n"                   \
                                                            ".cfi_restore x30\n"                   \
                                                            "mov x0, x2\n"                         \
                                                            "ret x16\n"

RAMIE_INLINE void *ramie_machine_divert(void *suspended, void (*function)(void *))
{
    ((uintptr_t *)suspended)[RAMIE_SAVED_REGISTERS] = (uintptr_t)function;
    return suspended;
}

/* For the same reason a wrapper can only return plainly. */
#define RAMIE_MACHINE_WRAPPER_BODY(function) "hint #34\nb " #function "\n"
