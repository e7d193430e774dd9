/* Tuples and patterns as JSON. docs/remote.md has the mapping, which loses nothing. */
#pragma once

#include "remote/buffer.h"
#include "remote/problem.h"

/* Each parses one JSON text into values that live in `arena`, and returns 0, -EINVAL, -E2BIG or
 * -ENOMEM. What it gives has passed ramie_fields_check() or ramie_pattern_check().
 *
 * `*attachment` is bytes, empty unless the text is {"$tuple":[...],"$attachment":"BASE64"}. In a
 * pattern null is RAMIE_ANY, and so null alone matches every tuple. */
int ramie_json_parse_tuple(const char *text, size_t size, ramie_arena *arena, ramie_fields *tuple,
                           ramie_value *attachment, ramie_problem *problem);
int ramie_json_parse_pattern(const char *text, size_t size, ramie_arena *arena,
                             ramie_fields *pattern, ramie_problem *problem);

/* The same without the check and its wording, for what goes straight to a call that checks. */
int ramie_json_parse(const char *text, size_t size, ramie_arena *arena, bool is_pattern,
                     ramie_value *value, ramie_value *attachment, ramie_problem *problem);

/* The most memory that parsing this text takes, with the result. */
size_t ramie_json_cost(const char *text, size_t size);

/* Words an error of those checks, and returns it. */
int ramie_json_explain(int error, bool is_pattern, ramie_problem *problem);

/* Appends compact JSON on one line, with no line end. Any value will do, and RAMIE_ANY is null.
 * Returns 0, -ENOMEM, or -ENOTSUP for a pointer or another part of a pattern. */
int ramie_json_print(ramie_output *output, ramie_value value);

/* The tuple's fields, and its attachment if it has one: for dumps. */
int ramie_json_print_whole(ramie_output *output, const ramie_tuple *tuple);
