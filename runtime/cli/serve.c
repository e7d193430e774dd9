/* ramie serve: one space on every URL given, until a signal. */
#include "cli/command.h"
#include "remote/buffer.h"
#include "remote/guard.h"
#include "sys/quota.h"

#include <ramie/signal.h>

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descriptors needed besides two for each client, of which one is for Ruby's call-backs. */
enum {
    SPARE_DESCRIPTORS = 256
};

typedef struct settings {
    ramie_service_options service;
    ramie_space_options space;
    const char *store;
    int64_t grace;
    ramie_token token;
    ramie_output networks;
} settings;

static bool take_option(settings *chosen, int option, const char *name)
{
    ramie_problem problem;
    switch (option) {
    case 't':
        chosen->service.token = chosen->token.text;
        if (ramie_token_read(&chosen->token, optarg, &problem) == 0)
            return true;
        ramie_say("%s", problem.text);
        return false;
    case 'a':
        ramie_output_text(&chosen->networks, optarg);
        ramie_output_byte(&chosen->networks, ',');
        return true;
    case 's':
        chosen->store = optarg;
        return true;
    case 'n':
        return ramie_option_size(name, optarg, &chosen->space.max_tuples);
    case 'm':
        return ramie_option_size(name, optarg, &chosen->space.max_bytes);
    case 'c':
        return ramie_option_size(name, optarg, &chosen->service.max_connections);
    case 'f':
        return ramie_option_size(name, optarg, &chosen->service.max_frame);
    case 'b':
        return ramie_option_size(name, optarg, &chosen->service.max_buffered);
    case 'w':
        return ramie_option_size(name, optarg, &chosen->service.max_waits);
    case 'g':
        return ramie_option_seconds(name, optarg, &chosen->grace);
    default:
        ramie_misused(&ramie_serve_command);
        return false;
    }
}

static bool take_options(settings *chosen, int argc, char **argv)
{
    static const struct option options[] = {
        {"token-file", required_argument, NULL, 't'},
        {"allow", required_argument, NULL, 'a'},
        {"store", required_argument, NULL, 's'},
        {"max-tuples", required_argument, NULL, 'n'},
        {"max-memory", required_argument, NULL, 'm'},
        {"max-connections", required_argument, NULL, 'c'},
        {"max-frame", required_argument, NULL, 'f'},
        {"max-buffered", required_argument, NULL, 'b'},
        {"max-waits", required_argument, NULL, 'w'},
        {"grace", required_argument, NULL, 'g'},
        {},
    };
    for (int option, index = 0; (option = getopt_long(argc, argv, "", options, &index)) != -1;) {
        char name[32];
        (void)snprintf(name, sizeof name, "--%s", options[index].name);
        if (!take_option(chosen, option, name))
            return false;
    }
    ramie_output_byte(&chosen->networks, 0);
    chosen->service.allowed_networks = chosen->networks.failed ? NULL : chosen->networks.data;
    if (optind == argc)
        ramie_misused(&ramie_serve_command);
    return optind < argc;
}

/* Raises the limit on descriptors, and keeps the cap on connections within it, so that a client too
 * many is told so and does not hang in the backlog. */
static void fit_connections(ramie_service_options *options)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    size_t descriptors = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
    size_t room = descriptors > 2 * SPARE_DESCRIPTORS ? (descriptors - SPARE_DESCRIPTORS) / 2
                                                      : descriptors / 4;
    size_t wanted = options->max_connections;
    if (wanted > room)
        ramie_say("the limit of %zu open files leaves room for %zu connections", descriptors, room);
    if ((wanted ? wanted : RAMIE_DEFAULT_MAX_CONNECTIONS) > room)
        options->max_connections = room;
}

static size_t memory_allowed(void)
{
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t quota = ramie_memory_quota("");
    return quota < installed ? quota : installed;
}

static int open_space(settings *chosen, ramie_space **space, ramie_problem *problem)
{
    if (chosen->store) {
        if (chosen->space.max_tuples || chosen->space.max_bytes)
            return ramie_fail(problem, -EINVAL,
                              "with --store, set the limits of tuples and memory on the store");
        return ramie_space_connect_with(space, chosen->store, NULL, problem);
    }
    if (!chosen->space.max_bytes)
        chosen->space.max_bytes = memory_allowed() / 4;
    int result = ramie_space_new_with(space, &chosen->space);
    return result < 0 ? ramie_fail(problem, result, "%s", ramie_error_text(result)) : 0;
}

static int add_row(const ramie_head_stats *row, void *total)
{
    *(uint64_t *)total += row->tuples + row->leases;
    return 0;
}

static void say_farewell(ramie_space *space, bool is_store)
{
    uint64_t held = 0;
    if (is_store)
        ramie_say("stopped; it held 0 tuples, and the store keeps its own");
    else if (ramie_space_stats(space, add_row, &held) == 0)
        ramie_say("stopped; it held %" PRIu64 " tuple%s", held, held == 1 ? "" : "s");
}

/* Prints the URLs only once all are bound, so that whoever reads one can rely on the server. */
static int listen_on_all(ramie_service *service, char **urls, ramie_problem *problem)
{
    for (char **url = urls; *url; url++) {
        int result = ramie_service_listen(service, *url, (const char **)url, problem);
        if (result < 0)
            return result;
    }
    for (; *urls; urls++)
        (void)puts(*urls);
    (void)fflush(stdout);
    return 0;
}

static int serve_until_signal(settings *chosen, char **urls, ramie_signals *signals,
                              ramie_problem *problem)
{
    ramie_space *space = NULL;
    ramie_service *service = NULL;
    int result = open_space(chosen, &space, problem);
    if (result == 0)
        result = ramie_service_new(&service, space, &chosen->service, problem);
    if (result == 0)
        result = listen_on_all(service, urls, problem);
    if (result == 0)
        ramie_signals_wait(signals, RAMIE_FOREVER);
    /* From here a second signal ends the process at once. */
    ramie_signals_close(signals);
    if (ramie_service_drain(service, ramie_after(chosen->grace)) == -ETIMEDOUT)
        ramie_say("cut off the clients that had not read their replies");
    if (result == 0)
        say_farewell(space, chosen->store);
    ramie_space_free(space);
    return result;
}

static ramie_exit serve(int argc, char **argv)
{
    settings chosen = {.grace = 10 * RAMIE_SECOND};
    ramie_exit status = RAMIE_EXIT_ERROR;
    if (take_options(&chosen, argc, argv)) {
        fit_connections(&chosen.service);
        /* Whoever started the server may stop reading its output. */
        (void)signal(SIGPIPE, SIG_IGN);
        ramie_signals *signals;
        ramie_problem problem = {"cannot catch signals"};
        int result = ramie_signals_open(&signals, (int[]){SIGTERM, SIGINT}, 2);
        if (result == 0)
            result = serve_until_signal(&chosen, argv + optind, signals, &problem);
        status = result < 0 ? ramie_complain("%s", problem.text) : RAMIE_EXIT_SUCCESS;
    }
    ramie_output_free(&chosen.networks);
    return status;
}

const ramie_command ramie_serve_command = {
    .name = "serve",
    .arguments = "[OPTION...] URL...",
    .summary = "Serve one space on every URL given",
    .help = "It prints each URL as bound (port 0 picks one), and drains on SIGTERM or SIGINT.\n\n"
            "  ramie://HOST:PORT      for Ramie's clients, and for any Redis client\n"
            "  unix:///PATH           the same on a Unix socket\n"
            "  druby://HOST:PORT      for Ruby, as a Rinda::TupleSpace\n\n"
            "An empty HOST is localhost, and * is every interface. Beyond loopback, ramie://\n"
            "needs a token and druby:// needs --allow.\n\n"
            "  --token-file FILE      the token; default: RAMIE_TOKEN, or RAMIE_TOKEN_FILE\n"
            "  --allow NETWORKS       where DRb clients may be, as 10.0.0.0/8,fd00::/8\n"
            "  --store URL            keep the tuples in that space, such as redis://HOST:PORT\n"
            "  --max-tuples N         writes wait while the space holds so many (no limit)\n"
            "  --max-memory BYTES     or so much (a quarter of the memory allowed to the process)\n"
            "  --max-connections N    further clients are refused (10000)\n"
            "  --max-frame BYTES      the largest request (32M)\n"
            "  --max-buffered BYTES   large requests and replies on their way, in all (1G)\n"
            "  --max-waits N          waiting RESP calls and watchers, in all (100000)\n"
            "  --grace SECONDS        how long a drain waits for slow clients (10)\n",
    .run = serve,
};
