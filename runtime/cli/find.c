/* ramie take, read and dump. */
#include "cli/client.h"
#include "cli/drain.h"
#include "remote/json.h"

#include <signal.h>

typedef struct search {
    ramie_space *space;
    ramie_fields pattern;
    int64_t timeout;
    bool all;
} search;

static bool print_tuple(const ramie_tuple *tuple)
{
    ramie_output text = {};
    int result = ramie_json_print(&text, ramie_tuple_fields(tuple));
    ramie_output_byte(&text, '\n');
    bool printed =
        ramie_cli_status(result, "print the tuple") == RAMIE_EXIT_SUCCESS && ramie_cli_print(&text);
    ramie_output_free(&text);
    return printed;
}

static ramie_exit take_matches(const search *wanted)
{
    /* A reader that has gone must not end the process before the tuple is given back. */
    (void)signal(SIGPIPE, SIG_IGN);
    return ramie_cli_drain(wanted->space, wanted->pattern, wanted->all,
                           ramie_cli_deadline(wanted->timeout));
}

static ramie_exit print_gathered(int64_t count, ramie_tuple **tuples, bool with_attachments)
{
    if (count < 0)
        return ramie_cli_status(count, "read");
    return ramie_cli_print_tuples(tuples, (size_t)count, with_attachments) ? RAMIE_EXIT_SUCCESS
                                                                           : RAMIE_EXIT_ERROR;
}

static ramie_exit read_matches(const search *wanted)
{
    ramie_tuple *first, **tuples = NULL;
    int result = ramie_space_read_tuple(wanted->space, wanted->pattern, &first,
                                        ramie_cli_deadline(wanted->timeout));
    if (result < 0)
        return ramie_cli_status(result, "read");
    int64_t count = wanted->all ? ramie_space_read_all(wanted->space, wanted->pattern, &tuples) : 0;
    ramie_exit status = print_gathered(count, tuples, false);
    if (count == 0 && !print_tuple(first))
        status = RAMIE_EXIT_ERROR;
    ramie_tuple_free(first);
    return status;
}

static ramie_exit find(const ramie_command *command, ramie_exit (*act)(const search *), int argc,
                       char **argv)
{
    static const struct option options[] = {
        {"timeout", required_argument, NULL, 't'},
        {"all", no_argument, NULL, 'a'},
        {},
    };
    search wanted = {.timeout = RAMIE_FOREVER};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return ramie_misused(command);
        if (option == 'a')
            wanted.all = true;
        else if (!ramie_option_seconds("--timeout", optarg, &wanted.timeout))
            return RAMIE_EXIT_ERROR;
    }
    if (argc - optind != 2)
        return ramie_misused(command);
    ramie_arena arena = {};
    if (ramie_cli_pattern(argv[optind + 1], &arena, &wanted.pattern))
        wanted.space = ramie_cli_connect(argv[optind]);
    ramie_exit status = wanted.space ? act(&wanted) : RAMIE_EXIT_ERROR;
    ramie_space_free(wanted.space);
    ramie_arena_free(&arena);
    return status;
}

static ramie_exit run_take(int argc, char **argv)
{
    return find(&ramie_take_command, take_matches, argc, argv);
}

static ramie_exit run_read(int argc, char **argv)
{
    return find(&ramie_read_command, read_matches, argc, argv);
}

static ramie_exit run_dump(int argc, char **argv)
{
    if (getopt_long(argc, argv, "", (struct option[]){{}}, NULL) != -1 || argc - optind != 1)
        return ramie_misused(&ramie_dump_command);
    ramie_space *space = ramie_cli_connect(argv[optind]);
    if (!space)
        return RAMIE_EXIT_ERROR;
    ramie_tuple **tuples = NULL;
    int64_t count = ramie_space_dump(space, &tuples);
    ramie_space_free(space);
    return print_gathered(count, tuples, true);
}

#define SEARCH_HELP                                                                                \
    "A PATTERN is a JSON array or object in which null matches anything, such as\n"                \
    "'[\"job\",null]'. The exit status is 1 if no tuple came in time.\n\n"                         \
    "  --timeout SECONDS      the longest wait for a match; 0 only looks (no limit)\n"             \
    "  --all                  once there is a match, every match, one a line\n"

const ramie_command ramie_take_command = {
    .name = "take",
    .arguments = "[OPTION...] URL PATTERN",
    .summary = "Wait for a matching tuple, print it and remove it",
    .help = SEARCH_HELP,
    .run = run_take,
};

const ramie_command ramie_read_command = {
    .name = "read",
    .arguments = "[OPTION...] URL PATTERN",
    .summary = "Wait for a matching tuple, print it and leave it",
    .help = SEARCH_HELP,
    .run = run_read,
};

const ramie_command ramie_dump_command = {
    .name = "dump",
    .arguments = "URL",
    .summary = "Print every tuple as JSON Lines",
    .help = "Leased tuples are included, and lifetimes are not. 'ramie write URL -' reloads it.\n",
    .run = run_dump,
};
