/* ramie stats: a row for each first field, with rates from the difference between two samples. */
#include "cli/client.h"
#include "remote/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

typedef struct row {
    ramie_head_stats stats; /* its head points into `owner` */
    ramie_tuple *owner;     /* NULL in the row of what has no first field */
    uint64_t hash;
    double write_rate, take_rate;
} row;

typedef struct sample {
    ramie_output rows; /* an array of them */
    ramie_time time;
} sample;

static row *rows_of(const sample *taken)
{
    return (row *)(void *)taken->rows.data;
}

static size_t count_of(const sample *taken)
{
    return taken->rows.size / sizeof(row);
}

static void free_sample(sample *taken)
{
    for (size_t i = 0; i < count_of(taken); i++)
        ramie_tuple_free(rows_of(taken)[i].owner);
    ramie_output_free(&taken->rows);
}

static int add_row(const ramie_head_stats *stats, void *context)
{
    sample *taken = context;
    row added = {.stats = *stats};
    if (!ramie_output_room(&taken->rows, sizeof added))
        return -ENOMEM;
    if (stats->head.kind != RAMIE_KIND_ANY) {
        int result = ramie_tuple_new(&added.owner, ramie_list(&stats->head, 1));
        if (result < 0)
            return result;
        added.stats.head = *ramie_tuple_field(added.owner, 0);
        added.hash = ramie_value_hash(stats->head, 2 * stats->length + stats->is_map);
    }
    ramie_output_add(&taken->rows, &added, sizeof added);
    return 0;
}

static int by_hash(const void *left, const void *right)
{
    const row *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

static int fullest_first(const void *left, const void *right)
{
    const ramie_head_stats *a = &((const row *)left)->stats, *b = &((const row *)right)->stats;
    uint64_t in_a = a->tuples + a->leases, in_b = b->tuples + b->leases;
    return in_a != in_b ? (in_a < in_b) - (in_a > in_b) : by_hash(left, right);
}

static void sort(sample *taken, int (*order)(const void *, const void *))
{
    if (count_of(taken))
        qsort(rows_of(taken), count_of(taken), sizeof(row), order);
}

static int take_sample(ramie_space *space, sample *taken)
{
    *taken = (sample){.time = ramie_now()};
    return ramie_space_stats(space, add_row, taken);
}

/* A total that fell has started again. */
static double rate(uint64_t before, uint64_t now, int64_t interval)
{
    return (double)(now >= before ? now - before : now) * RAMIE_SECOND / (double)interval;
}

static void find_rates(sample *earlier, sample *later)
{
    static const row none;
    sort(earlier, by_hash);
    for (size_t i = 0; i < count_of(later); i++) {
        row *now = &rows_of(later)[i];
        /* The last row gains the totals of those that go, which is no traffic. */
        if (!now->owner)
            continue;
        const row *before = count_of(earlier) ? bsearch(now, rows_of(earlier), count_of(earlier),
                                                        sizeof *now, by_hash)
                                              : NULL;
        before = before ? before : &none;
        now->write_rate =
            rate(before->stats.writes, now->stats.writes, later->time - earlier->time);
        now->take_rate = rate(before->stats.takes, now->stats.takes, later->time - earlier->time);
    }
}

static void show_as_json(ramie_output *text, const row *shown)
{
    const ramie_head_stats *stats = &shown->stats;
    ramie_json_print(text, RAMIE_MAP(stats->is_map ? "keys" : "head", stats->head, "length",
                                     stats->length, "tuples", stats->tuples, "leases",
                                     stats->leases, "waiters", stats->waiters, "writes",
                                     stats->writes, "takes", stats->takes, "writes_per_second",
                                     shown->write_rate, "takes_per_second", shown->take_rate));
    ramie_output_byte(text, '\n');
}

static void show_in_table(ramie_output *text, const row *shown)
{
    const ramie_head_stats *stats = &shown->stats;
    char line[512];
    (void)snprintf(line, sizeof line,
                   "%9" PRIu64 " %7" PRIu64 " %7" PRIu64 " %9.1f %9.1f %6zu  %s%s\n", stats->tuples,
                   stats->leases, stats->waiters, shown->write_rate, shown->take_rate,
                   stats->length, stats->is_map ? "keys " : "",
                   shown->owner ? ramie_excerpt_of(stats->head).text : "(any)");
    ramie_output_text(text, line);
}

static bool show(sample *taken, bool as_json, bool watching)
{
    struct winsize window;
    bool redraws = watching && !as_json && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0;
    size_t room = redraws && window.ws_row > 3 ? window.ws_row - 3U : SIZE_MAX;
    ramie_output text = {};
    if (redraws)
        ramie_output_text(&text, "\033[H\033[J");
    if (!as_json)
        ramie_output_text(&text,
                          "   TUPLES  LEASES WAITERS  WRITES/S   TAKES/S LENGTH  FIRST FIELD\n");
    sort(taken, fullest_first);
    for (size_t i = 0; i < count_of(taken) && i < room; i++) {
        const row *shown = &rows_of(taken)[i];
        if (shown->owner || shown->stats.waiters)
            (as_json ? show_as_json : show_in_table)(&text, shown);
    }
    if (count_of(taken) > room) {
        ramie_output_integer(&text, (int64_t)(count_of(taken) - room));
        ramie_output_text(&text, " more rows\n");
    }
    if (watching && !redraws)
        ramie_output_byte(&text, '\n');
    bool printed = ramie_cli_print(&text);
    ramie_output_free(&text);
    return printed;
}

static ramie_exit report(ramie_space *space, int64_t interval, bool as_json, bool watching)
{
    /* The first table should not keep a person waiting. */
    int64_t pause = interval ? interval : RAMIE_SECOND / 4;
    sample earlier, later;
    int result = take_sample(space, &earlier);
    bool printed = true;
    while (result == 0 && printed) {
        ramie_sleep(pause);
        pause = interval ? interval : RAMIE_SECOND;
        result = take_sample(space, &later);
        find_rates(&earlier, &later);
        printed = result < 0 || show(&later, as_json, watching);
        free_sample(&earlier);
        earlier = later;
        if (!watching)
            break;
    }
    free_sample(&earlier);
    return printed ? ramie_cli_status(result, "read the statistics") : RAMIE_EXIT_ERROR;
}

static ramie_exit run_stats(int argc, char **argv)
{
    static const struct option options[] = {
        {"watch", no_argument, NULL, 'w'},
        {"json", no_argument, NULL, 'j'},
        {"interval", required_argument, NULL, 'i'},
        {},
    };
    bool watching = false, as_json = false;
    int64_t interval = 0;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return ramie_misused(&ramie_stats_command);
        watching |= option == 'w';
        as_json |= option == 'j';
        if (option == 'i' && !ramie_option_duration("--interval", optarg, &interval))
            return RAMIE_EXIT_ERROR;
    }
    if (argc - optind != 1)
        return ramie_misused(&ramie_stats_command);
    ramie_space *space = ramie_cli_connect(argv[optind]);
    ramie_exit status = space ? report(space, interval, as_json, watching) : RAMIE_EXIT_ERROR;
    ramie_space_free(space);
    return status;
}

const ramie_command ramie_stats_command = {
    .name = "stats",
    .arguments = "[OPTION...] URL",
    .summary = "Show tuples, leases, waiters and rates by first field",
    .help = "  --watch                keep showing them\n"
            "  --interval SECONDS     over which rates are measured (0.25, and then 1)\n"
            "  --json                 a JSON object a row, with the totals too\n",
    .run = run_stats,
};
