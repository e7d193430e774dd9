/* What the subcommands of `ramie` share. A new one is a row in main.c. */
#pragma once

#include "sys/base.h"

#include <ramie/remote.h>

#include <getopt.h>

typedef enum ramie_exit {
    RAMIE_EXIT_SUCCESS,
    RAMIE_EXIT_TIMEOUT,
    RAMIE_EXIT_ERROR
} ramie_exit;

typedef struct ramie_command {
    const char *name;
    const char *arguments; /* as in "URL PATTERN [--timeout SECONDS]" */
    const char *summary;   /* one short line */
    const char *help;      /* the rest of `ramie NAME --help`, which main.c answers */
    /* Runs on a fiber. argv[0] is "ramie NAME", and getopt_long() is ready for use. */
    ramie_exit (*run)(int argc, char **argv);
} ramie_command;

extern const ramie_command ramie_serve_command, ramie_write_command, ramie_take_command,
    ramie_read_command, ramie_work_command, ramie_stats_command, ramie_dump_command,
    ramie_trace_command;

/* Writes "ramie: " and the message as a line to standard error. */
void ramie_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, as in `return ramie_complain("no URL")`. */
#define ramie_complain(...) (ramie_say(__VA_ARGS__), RAMIE_EXIT_ERROR)

/* Shows the command's usage on standard error, and returns RAMIE_EXIT_ERROR. */
ramie_exit ramie_misused(const ramie_command *command);

/* Each parses the value of the option `name`, or complains and returns false. A size is a whole
 * number above 0, perhaps with K, M or G. Seconds may be 0, have a fraction, or be "inf". */
bool ramie_option_size(const char *name, const char *text, size_t *size);
bool ramie_option_seconds(const char *name, const char *text, int64_t *nanoseconds);
