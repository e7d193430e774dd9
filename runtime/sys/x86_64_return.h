/* Returning from a call that has switched fibers.
 *
 * The processor predicts that a `ret` goes to the latest call, which after a switch is the other
 * fiber's. If the two came from different places, that misprediction costs more than the switch. */
#pragma once

#include "sys/base.h"

/* Where this thread's latest call of a wrapper came from. */
RAMIE_HIDDEN extern _Thread_local void *ramie_latest_caller;

/* At file scope, defines the hidden function `wrapper` to call `function`, whose arguments all fit
 * in registers. Where a `ret` would be mispredicted it returns by a jump, which is predicted from
 * history. It helps when reached by a tail call, among fibers that all wait through it. */
#define RAMIE_MACHINE_WRAP_SWITCHING(wrapper, function)                                            \
    ".pushsection .text\n"                                                                         \
    ".p2align 6\n"                                                                                 \
    ".globl " #wrapper "\n"                                                                        \
    ".hidden " #wrapper "\n"                                                                       \
    ".type " #wrapper ", @function\n"                                                              \
    "" #wrapper ":\n"                                                                              \
    ".cfi_startproc\n"                                                                             \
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
    "jmpq *%rcx\n"                                                                                 \
    ".cfi_endproc\n"                                                                               \
    ".size " #wrapper ", . - " #wrapper "\n"                                                       \
    ".popsection\n"
