/* What the commands that use a space share. Whatever fails here has said why on standard error. */
#pragma once

#include "cli/command.h"
#include "remote/buffer.h"

/* Returns NULL if it cannot. */
ramie_space *ramie_cli_connect(const char *url);

bool ramie_cli_pattern(const char *text, ramie_arena *arena, ramie_fields *pattern);

/* The exit status for the result of a call on a space. `doing` follows "cannot". */
ramie_exit ramie_cli_status(int64_t result, const char *doing);

/* Writes the text to standard output, past any buffer, and empties it. */
bool ramie_cli_print(ramie_output *text);

/* Prints what ramie_space_read_all() or the like gave as JSON Lines, and frees it. */
bool ramie_cli_print_tuples(ramie_tuple **tuples, size_t count, bool with_attachments);

/* A value as JSON, cut to fit a message or a column. */
typedef struct ramie_excerpt {
    char text[100];
} ramie_excerpt;

ramie_excerpt ramie_excerpt_of(ramie_value value);

/* As ramie_option_size(), for a whole number from `least` to `most`. */
bool ramie_option_count(const char *name, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count);

/* As ramie_option_seconds(), and refuses 0. */
bool ramie_option_duration(const char *name, const char *text, int64_t *nanoseconds);

/* The deadline of a wait that may last `timeout`. With 0 the server is still asked. */
static inline ramie_time ramie_cli_deadline(int64_t timeout)
{
    return timeout ? ramie_after(timeout) : RAMIE_NOWAIT;
}
