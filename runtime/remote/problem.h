#pragma once

#include "sys/base.h"

#include <ramie/remote.h>

/* Words the problem, unless that is NULL. */
RAMIE_COLD void ramie_problem_set(ramie_problem *problem, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* As in `return ramie_fail(problem, -EINVAL, "no port in %s", name)`. */
#define ramie_fail(problem, error, ...) (ramie_problem_set(problem, __VA_ARGS__), (error))

/* What a negative result of a call on a space means, in words. */
const char *ramie_error_text(int error);
