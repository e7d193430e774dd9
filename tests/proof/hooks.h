#pragma once

#include "sys/steer.h"

/* ramie_steer_syscall() with its arguments in an array, for a program to define; and the real call.
 */
long hooks_syscall(long number, const long word[6]);
long hooks_make_syscall(long number, const long word[6]);
