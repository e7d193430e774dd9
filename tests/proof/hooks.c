/* The hooks of sys/steer.h that a steered program does not define for itself. */
#include "proof/hooks.h"

#include <stdarg.h>
#include <unistd.h>

__attribute__((weak)) void ramie_steer_spin(void)
{
}

__attribute__((weak)) bool ramie_steer_allocation(void)
{
    return false;
}

long hooks_make_syscall(long number, const long word[6])
{
    return syscall(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

__attribute__((weak)) long hooks_syscall(long number, const long word[6])
{
    return hooks_make_syscall(number, word);
}

long ramie_steer_syscall(long number, ...)
{
    long word[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(arguments, long);
    va_end(arguments);
    return hooks_syscall(number, word);
}
