/* ramie work: leases a tuple whenever a command could start, and hands it to a job's fiber.
 *
 * Invariant: no tuple is leased before there is a slot for it, so none waits here that another
 * worker could run. */
#include "cli/client.h"
#include "cli/progress.h"
#include "cli/template.h"
#include "sys/memory.h"

#include <ramie/runtime.h>
#include <ramie/signal.h>

#include <sys/resource.h>

enum {
    MOST_SLOTS = 10000,
    MOST_RETRIES = 1000000,
    DESCRIPTORS_A_SLOT = 6,
    SPARE_DESCRIPTORS = 64
};

typedef struct settings {
    ramie_workshop workshop;
    uint32_t slots;
    bool exit_when_empty, no_progress;
    ramie_signals *signals;
} settings;

typedef struct search {
    ramie_job_order *order;
    ramie_time deadline;
    int result;
} search;

static void *seek(void *argument)
{
    search *next = argument;
    ramie_job_order *order = next->order;
    ramie_workshop *workshop = order->workshop;
    order->tenure = (ramie_tenure){.tuples = &order->tuple, .leases = &order->lease, .count = 1};
    next->result = ramie_tenure_begin(&order->tenure, workshop->space, workshop->pattern,
                                      workshop->lease, next->deadline);
    return NULL;
}

/* Returns -ECANCELED, with nothing leased, once the workshop stops or `also` is ready. */
static int lease(ramie_job_order *order, ramie_time deadline, ramie_case also)
{
    search next = {order, deadline, -ECANCELED};
    ramie_fiber *seeker;
    int result = ramie_spawn(&seeker, seek, &next);
    if (result < 0)
        return result;
    ramie_case cases[] = {ramie_case_join(seeker, NULL),
                          ramie_case_event(&order->workshop->stopping), also};
    if (ramie_select(cases, RAMIE_COUNT_OF(cases), RAMIE_FOREVER) != 0)
        ramie_cancel_and_join(seeker, NULL);
    return next.result;
}

/* A job that is still unfinished may be retried, or write more jobs. So the queue counts as empty,
 * which is -ETIMEDOUT, only if a search finds nothing after the last of them has ended. */
static int lease_unless_empty(ramie_job_order *order)
{
    ramie_wait_group *unfinished = &order->workshop->unfinished;
    if (ramie_wait_group_wait(unfinished, RAMIE_NOWAIT) == 0)
        return lease(order, RAMIE_NOWAIT, (ramie_case){});
    return lease(order, RAMIE_FOREVER, ramie_case_wait_group(unfinished));
}

/* The caller has a slot, which goes to the job if the result is 0. */
static int start_job(settings *chosen)
{
    ramie_workshop *workshop = &chosen->workshop;
    ramie_job_order *order = ramie_alloc(sizeof *order);
    if (!order)
        return -ENOMEM;
    order->workshop = workshop;
    int result = chosen->exit_when_empty ? lease_unless_empty(order)
                                         : lease(order, RAMIE_FOREVER, (ramie_case){});
    if (result < 0) {
        ramie_free(order, sizeof *order);
        return result;
    }
    ramie_wait_group_add(&workshop->unfinished, 1);
    if (ramie_spawn(NULL, ramie_job_carry_out, order) < 0)
        ramie_job_carry_out(order);
    return 0;
}

static void start_jobs(settings *chosen)
{
    ramie_workshop *workshop = &chosen->workshop;
    ramie_case cases[] = {ramie_case_acquire(&workshop->slots, 1),
                          ramie_case_event(&workshop->stopping)};
    while (ramie_select(cases, RAMIE_COUNT_OF(cases), RAMIE_FOREVER) == 0 &&
           !ramie_event_is_set(&workshop->stopping)) {
        int result = start_job(chosen);
        if (result < 0)
            ramie_semaphore_release(&workshop->slots, 1);
        if (result == -ETIMEDOUT)
            return;
        if (result < 0 && result != -ECANCELED && !ramie_event_is_set(&workshop->stopping))
            ramie_workshop_break(workshop, "get a job", ramie_error_text(result));
    }
}

static void *heed_signals(void *argument)
{
    settings *chosen = argument;
    ramie_workshop *workshop = &chosen->workshop;
    if (ramie_signals_wait(chosen->signals, RAMIE_FOREVER) < 0)
        return NULL;
    ramie_event_set(&workshop->stopping);
    if (ramie_wait_group_wait(&workshop->unfinished, RAMIE_NOWAIT) < 0)
        ramie_say("letting the running jobs finish; a second signal kills and returns them");
    if (ramie_signals_wait(chosen->signals, RAMIE_FOREVER) >= 0)
        ramie_event_set(&workshop->killing);
    return NULL;
}

static ramie_exit work(settings *chosen)
{
    ramie_workshop *workshop = &chosen->workshop;
    ramie_semaphore_init(&workshop->slots, chosen->slots);
    /* An inherited "ignore" would have the kernel discard the commands' exit statuses. */
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGPIPE, SIG_IGN);
    ramie_fiber *listener;
    int result = ramie_signals_open(&chosen->signals, (int[]){SIGTERM, SIGINT}, 2);
    if (result == 0)
        result = ramie_spawn(&listener, heed_signals, chosen);
    if (result == 0) {
        ramie_progress *progress = chosen->no_progress ? NULL : ramie_progress_begin(workshop);
        start_jobs(chosen);
        ramie_wait_group_wait(&workshop->unfinished, RAMIE_FOREVER);
        ramie_cancel_and_join(listener, NULL);
        ramie_progress_end(progress);
    }
    ramie_signals_close(chosen->signals);
    return ramie_load(&workshop->broken, relaxed) ? RAMIE_EXIT_ERROR
                                                  : ramie_cli_status(result, "catch signals");
}

static bool take_option(settings *chosen, int option)
{
    ramie_workshop *workshop = &chosen->workshop;
    switch (option) {
    case 'j':
        return ramie_option_count("-j", optarg, 1, MOST_SLOTS, &chosen->slots);
    case 'l':
        return ramie_option_duration("--lease", optarg, &workshop->lease);
    case 'n':
        return ramie_option_count("--retries", optarg, 0, MOST_RETRIES, &workshop->retries);
    case 'd':
        return ramie_option_seconds("--retry-delay", optarg, &workshop->retry_delay);
    case 't':
        return ramie_option_duration("--time-limit", optarg, &workshop->time_limit);
    case 'r':
        workshop->results = optarg;
        return true;
    case 'f':
        workshop->failures = optarg;
        return true;
    case 'e':
        chosen->exit_when_empty = true;
        return true;
    case 'p':
        chosen->no_progress = true;
        return true;
    default:
        ramie_misused(&ramie_work_command);
        return false;
    }
}

/* Leaves the URL at argv[optind], and the pattern after it. */
static bool take_arguments(settings *chosen, int argc, char **argv)
{
    static const struct option options[] = {
        {"jobs", required_argument, NULL, 'j'},       {"lease", required_argument, NULL, 'l'},
        {"retries", required_argument, NULL, 'n'},    {"retry-delay", required_argument, NULL, 'd'},
        {"time-limit", required_argument, NULL, 't'}, {"results", required_argument, NULL, 'r'},
        {"failures", required_argument, NULL, 'f'},   {"exit-when-empty", no_argument, NULL, 'e'},
        {"no-progress", no_argument, NULL, 'p'},      {},
    };
    int own = 1;
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    for (int option;
         own + 1 < argc && (option = getopt_long(own, argv, "j:", options, NULL)) != -1;)
        if (!take_option(chosen, option))
            return false;
    if (own + 1 >= argc || own - optind != 2) {
        ramie_misused(&ramie_work_command);
        return false;
    }
    chosen->workshop.words = argv + own + 1;
    return true;
}

/* Whether a worker could take the tuples that it writes itself, and so never finish. */
static bool would_feed_itself(ramie_fields pattern, const char *head, const char *option)
{
    bool matches = head && (pattern.kind == RAMIE_KIND_ANY ||
                            (pattern.kind == RAMIE_KIND_LIST && pattern.size == 3 &&
                             ramie_value_matches(ramie_string(head), pattern.as.items[0]) &&
                             pattern.as.items[1].kind >= RAMIE_KIND_LIST));
    if (matches)
        ramie_say("the pattern would match this worker's own [\"%s\",...] tuples; give it a first "
                  "field other than the name for %s",
                  head, option);
    return matches;
}

/* Commands inherit the limit, so it is raised no further than is needed. */
static bool make_room_for(uint32_t slots)
{
    struct rlimit limit;
    rlim_t needed = (rlim_t)slots * DESCRIPTORS_A_SLOT + SPARE_DESCRIPTORS;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed)
        return true;
    limit.rlim_cur = needed;
    if (setrlimit(RLIMIT_NOFILE, &limit) == 0)
        return true;
    ramie_say("-j %u needs %zu open files, and the limit is %zu", slots, (size_t)needed,
              (size_t)limit.rlim_max);
    return false;
}

static bool is_workable(const settings *chosen)
{
    const ramie_workshop *workshop = &chosen->workshop;
    ramie_problem problem;
    if (ramie_template_check(workshop->words, workshop->pattern, &problem) < 0) {
        ramie_say("%s", problem.text);
        return false;
    }
    return !would_feed_itself(workshop->pattern, workshop->failures, "--failures") &&
           !would_feed_itself(workshop->pattern, workshop->results, "--results") &&
           make_room_for(chosen->slots);
}

static ramie_exit run_work(int argc, char **argv)
{
    ramie_config runtime = {.workers = 1};
    ramie_settings(&runtime);
    settings chosen = {.slots = runtime.workers,
                       .workshop = {.failures = "failed",
                                    .lease = 30 * RAMIE_SECOND,
                                    .time_limit = RAMIE_FOREVER,
                                    .retries = 2}};
    ramie_workshop *workshop = &chosen.workshop;
    ramie_arena arena = {};
    if (take_arguments(&chosen, argc, argv) &&
        ramie_cli_pattern(argv[optind + 1], &arena, &workshop->pattern) && is_workable(&chosen))
        workshop->space = ramie_cli_connect(argv[optind]);
    ramie_exit status = workshop->space ? work(&chosen) : RAMIE_EXIT_ERROR;
    ramie_space_free(workshop->space);
    ramie_arena_free(&arena);
    return status;
}

const ramie_command ramie_work_command = {
    .name = "work",
    .arguments = "[OPTION...] URL PATTERN -- COMMAND [ARGUMENT...]",
    .summary = "Run a command for each matching tuple",
    .help =
        "No shell is involved, and each ARGUMENT stays one argument. In it, {1} is field 1,\n"
        "counted from 0; {1.source} is a key or an item within that; {.name} is a key of a\n"
        "tuple that is an object; and {.} is the whole tuple. {{1}} is the text {1}.\n\n"
        "A tuple is removed when its command exits with 0, and returns if this worker dies.\n"
        "SIGTERM or SIGINT lets the running commands finish; a second one kills them.\n\n"
        "  -j, --jobs N           commands at a time (one for each CPU)\n"
        "  --lease SECONDS        how soon the jobs of a dead worker return (30)\n"
        "  --retries N            further attempts after a failure (2)\n"
        "  --retry-delay SECONDS  before each of them (0)\n"
        "  --time-limit SECONDS   a command that runs longer is killed, and has failed\n"
        "  --failures NAME        after the last attempt, write [NAME,TUPLE,DETAILS] (failed)\n"
        "  --results NAME         after a success, write [NAME,TUPLE,STANDARD_OUTPUT]\n"
        "  --exit-when-empty      exit once no tuple matches and this worker's jobs have ended\n"
        "  --no-progress          show no status line on a terminal\n",
    .run = run_work,
};
