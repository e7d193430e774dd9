/* The `ramie` program: finds the subcommand, and runs it on a fiber. */
#include "cli/command.h"

#include <stdio.h>

static const ramie_command *const commands[] = {
    &ramie_serve_command, &ramie_write_command, &ramie_take_command, &ramie_read_command,
    &ramie_work_command,  &ramie_stats_command, &ramie_dump_command, &ramie_trace_command,
};

typedef struct invocation {
    const ramie_command *command;
    int argc;
    char **argv;
} invocation;

static void show_commands(FILE *to)
{
    (void)fputs("Usage: ramie COMMAND ARGUMENT...\n\n"
                "A tuple space for processes and machines.\n\n",
                to);
    for (size_t i = 0; i < RAMIE_COUNT_OF(commands); i++)
        (void)fprintf(to, "  %-7s %s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\nA URL is ramie://HOST:PORT, unix:///PATH, druby://HOST:PORT (to serve) or\n"
                "redis://HOST:PORT (to use). Tuples are JSON, and in a pattern null matches\n"
                "anything. A server's token comes from RAMIE_TOKEN or RAMIE_TOKEN_FILE.\n"
                "The exit status is 0, 1 when time ran out, or 2 after an error.\n\n"
                "See also 'ramie COMMAND --help' and 'ramie --version'.\n",
                to);
}

static bool is_help(const char *argument)
{
    return strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0;
}

static bool asks_for_help(char **arguments)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (is_help(*arguments))
            return true;
    return false;
}

static void *run(void *argument)
{
    const invocation *call = argument;
    return (void *)(intptr_t)call->command->run(call->argc, call->argv);
}

static ramie_exit start(const ramie_command *command, int argc, char **argv)
{
    if (asks_for_help(argv)) {
        printf("Usage: ramie %s %s\n\n%s.\n\n%s", command->name, command->arguments,
               command->summary, command->help);
        return RAMIE_EXIT_SUCCESS;
    }
    static char name[32];
    (void)snprintf(name, sizeof name, "ramie %s", command->name);
    argv[0] = name;
    invocation call = {command, argc, argv};
    ramie_fiber *fiber;
    void *status = NULL;
    int result = ramie_spawn(&fiber, run, &call);
    if (result == 0)
        result = ramie_join(fiber, &status, RAMIE_FOREVER);
    return result < 0 ? ramie_complain("cannot start: %s", strerrordesc_np(-result))
                      : (ramie_exit)(intptr_t)status;
}

static ramie_exit dispatch(int argc, char **argv)
{
    if (argc < 2) {
        show_commands(stderr);
        return RAMIE_EXIT_ERROR;
    }
    if (is_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        show_commands(stdout);
        return RAMIE_EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("ramie %s\n", ramie_version());
        return RAMIE_EXIT_SUCCESS;
    }
    for (size_t i = 0; i < RAMIE_COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return start(commands[i], argc - 1, argv + 1);
    return ramie_complain("there is no command '%s'; try 'ramie --help'", argv[1]);
}

int main(int argc, char **argv)
{
    ramie_exit status = dispatch(argc, argv);
    if (fflush(stdout) != 0 && status != RAMIE_EXIT_ERROR)
        status = ramie_complain("cannot write the output: %s", strerrordesc_np(errno));
    return (int)status;
}
