#include <errno.h>

/* Defined before Ramie's headers replace the macro. */
static int *libc_errno(void)
{
    return &errno;
}

#include "sys/base.h"

#include "sys/syscall.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *ramie_version(void)
{
    return RAMIE_VERSION;
}

/* The volatile pointer keeps link-time optimization from finding that the result is constant. */
int *ramie_errno_location(void)
{
    static int *(*const volatile locate)(void) = libc_errno;
    return locate();
}

__attribute__((format(printf, 1, 0))) static void report(const char *format, va_list arguments)
{
    char line[512] = "ramie: ";
    size_t length = sizeof "ramie: " - 1;
    size_t room = sizeof line - length;
    size_t wanted = (size_t)vsnprintf(line + length, room, format, arguments);
    length += wanted < room ? wanted : room - 1;
    line[length++] = '\n';
    (void)ramie_syscall(write, STDERR_FILENO, line, length);
}

void ramie_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

void ramie_panic(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    abort();
}
