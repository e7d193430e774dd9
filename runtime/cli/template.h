/* A command whose arguments name parts of a tuple.
 *
 *   {1}            field 1, counted from 0      {.name}   a key of a tuple that is a map
 *   {1.source.0}   keys and items within it     {.}       the whole tuple
 *   {{1}}          the text {1}                 ${1}      left alone, for it is a shell's
 *
 * Invariant: each word gives exactly one argument, what a tuple holds is never scanned for
 * placeholders, and no tuple chooses the program. */
#pragma once

#include "remote/buffer.h"
#include "remote/problem.h"

/* Whether `words`, which end in NULL, could suit a tuple that matches `pattern`: 0 or -EINVAL. */
int ramie_template_check(char *const *words, ramie_fields pattern, ramie_problem *problem);

/* Gives the arguments, which live in `arena`. Returns -ENOMEM, or -EINVAL if the tuple lacks a part
 * or has one that no argument can hold. */
int ramie_template_fill(char *const *words, ramie_fields tuple, ramie_arena *arena,
                        const char ***arguments, ramie_problem *problem);
