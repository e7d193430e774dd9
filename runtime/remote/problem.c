#include "remote/problem.h"

#include <stdarg.h>
#include <stdio.h>

void ramie_problem_set(ramie_problem *problem, const char *format, ...)
{
    if (!problem)
        return;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem->text, sizeof problem->text, format, arguments);
    va_end(arguments);
}

const char *ramie_error_text(int error)
{
    switch (-error) {
    case RAMIE_EUNKNOWN:
        return "the request was sent but not confirmed; it may have taken effect";
    case ENOTCONN:
        return "the server cannot be reached";
    case ESTALE:
        return "no such lease or tuple; it may have expired";
    case EPIPE:
        return "the space is closed";
    case E2BIG:
        return "the tuple or pattern is too large or too deeply nested";
    case ENOTSUP:
        return "pointers and select cannot cross a network, and predicates work only on redis://";
    case ENOSPC:
        return "no space is left, on the device or under the store's maxmemory";
    case EACCES:
        return "the server refused the credentials";
    default: {
        const char *text = strerrordesc_np(-error);
        return text ? text : "unknown error";
    }
    }
}
