/* ramie write: tuples from the arguments, or from JSON Lines.
 *
 * Invariant: tuples are written in order, and a failure names the first that was not written. */
#include "cli/client.h"
#include "cli/lines.h"
#include "remote/json.h"

enum {
    BATCH_TUPLES = 4096,
    BATCH_BYTES = 256 << 10
};

/* Tuples that are parsed and not yet sent. */
typedef struct batch {
    ramie_space *space;
    int64_t timeout, lifetime;
    const char *unit; /* what `number` counts */
    ramie_arena arena;
    size_t count, bytes, written;
    ramie_fields tuples[BATCH_TUPLES];
    struct origin {
        size_t number;
        ramie_value attachment;
    } origins[BATCH_TUPLES];
} batch;

static ramie_exit stop_at(const batch *pending, size_t number, const char *reason)
{
    return ramie_complain("%s %zu: %s (%zu written before it)", pending->unit, number, reason,
                          pending->written);
}

static bool goes_alone(const batch *pending, size_t index)
{
    return pending->lifetime || pending->origins[index].attachment.size;
}

/* Returns how many were written, from `first` on. */
static int send_some(const batch *pending, size_t first)
{
    ramie_time deadline = ramie_cli_deadline(pending->timeout);
    size_t end = first;
    while (end < pending->count && !goes_alone(pending, end))
        end++;
    if (end > first)
        return ramie_space_write_many(pending->space, pending->tuples + first, end - first,
                                      deadline);
    ramie_value attachment = pending->origins[first].attachment;
    const ramie_write_options options = {.lifetime = pending->lifetime,
                                         .attachment = attachment.as.text,
                                         .attachment_size = attachment.size};
    int result = ramie_space_write_with(pending->space, pending->tuples[first], &options, deadline);
    return result < 0 ? result : 1;
}

static ramie_exit send_all(batch *pending)
{
    for (size_t sent = 0; sent < pending->count;) {
        int result = send_some(pending, sent);
        size_t number = pending->origins[sent].number;
        size_t last = pending->origins[pending->count - 1].number;
        if (result == -ETIMEDOUT) {
            stop_at(pending, number, "time ran out; the space is full");
            return RAMIE_EXIT_TIMEOUT;
        }
        if (result == -RAMIE_EUNKNOWN && last > number)
            return ramie_complain("%ss %zu to %zu: %s (%zu written before them)", pending->unit,
                                  number, last, ramie_error_text(result), pending->written);
        if (result < 0)
            return stop_at(pending, number, ramie_error_text(result));
        sent += (size_t)result;
        pending->written += (size_t)result;
    }
    pending->count = pending->bytes = 0;
    ramie_arena_reset(&pending->arena);
    return RAMIE_EXIT_SUCCESS;
}

static int add(batch *pending, const char *text, size_t size, size_t number, ramie_problem *problem)
{
    struct origin *origin = &pending->origins[pending->count];
    origin->number = number;
    int result =
        ramie_json_parse_tuple(text, size, &pending->arena, &pending->tuples[pending->count],
                               &origin->attachment, problem);
    pending->count += result == 0;
    pending->bytes += size;
    return result;
}

static ramie_exit send_and_stop_at(batch *pending, size_t number, const char *reason)
{
    ramie_exit status = send_all(pending);
    return status == RAMIE_EXIT_SUCCESS ? stop_at(pending, number, reason) : status;
}

/* A batch goes out as soon as the input pauses, so a slow producer's tuples are not held back. */
static ramie_exit write_lines(batch *pending, ramie_lines *lines)
{
    ramie_exit status = RAMIE_EXIT_SUCCESS;
    while (status == RAMIE_EXIT_SUCCESS) {
        char *line;
        ramie_problem problem;
        ssize_t size =
            ramie_lines_next(lines, &line, pending->count ? RAMIE_NOWAIT : RAMIE_FOREVER);
        bool paused = size == -ETIMEDOUT && pending->count;
        if (size == -ENODATA)
            return send_all(pending);
        if (size < 0 && !paused)
            return send_and_stop_at(pending, lines->number + 1, ramie_lines_error_text(size));
        if (size > 0 && add(pending, line, (size_t)size, lines->number, &problem) < 0) {
            ramie_exit failure = send_and_stop_at(pending, lines->number, problem.text);
            ramie_say("the input must be JSON Lines: UTF-8, with one whole tuple on each line");
            return failure;
        }
        if (paused || pending->count == BATCH_TUPLES || pending->bytes >= BATCH_BYTES)
            status = send_all(pending);
    }
    return status;
}

static ramie_exit write_input(batch *pending)
{
    ramie_lines lines;
    if (!ramie_lines_open(&lines, "-"))
        return RAMIE_EXIT_ERROR;
    pending->unit = "line";
    ramie_exit status = write_lines(pending, &lines);
    ramie_lines_close(&lines);
    return status;
}

static ramie_exit write_arguments(batch *pending, char **texts)
{
    pending->unit = "tuple";
    ramie_exit status = RAMIE_EXIT_SUCCESS;
    for (size_t i = 0; texts[i] && status == RAMIE_EXIT_SUCCESS; i++) {
        ramie_problem problem;
        if (add(pending, texts[i], strlen(texts[i]), i + 1, &problem) < 0)
            return send_and_stop_at(pending, i + 1, problem.text);
        if (pending->count == BATCH_TUPLES || !texts[i + 1])
            status = send_all(pending);
    }
    return status;
}

static ramie_exit write_tuples(int argc, char **argv)
{
    static const struct option options[] = {
        {"timeout", required_argument, NULL, 't'},
        {"lifetime", required_argument, NULL, 'l'},
        {},
    };
    static batch pending; /* too large for a stack */
    pending.timeout = RAMIE_FOREVER;
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == '?')
            return ramie_misused(&ramie_write_command);
        if (option == 't' ? !ramie_option_seconds("--timeout", optarg, &pending.timeout)
                          : !ramie_option_duration("--lifetime", optarg, &pending.lifetime))
            return RAMIE_EXIT_ERROR;
    }
    if (argc - optind < 2)
        return ramie_misused(&ramie_write_command);
    pending.space = ramie_cli_connect(argv[optind]);
    if (!pending.space)
        return RAMIE_EXIT_ERROR;
    char **texts = argv + optind + 1;
    ramie_exit status = strcmp(texts[0], "-") == 0 && !texts[1] ? write_input(&pending)
                                                                : write_arguments(&pending, texts);
    ramie_arena_free(&pending.arena);
    ramie_space_free(pending.space);
    return status;
}

const ramie_command ramie_write_command = {
    .name = "write",
    .arguments = "[OPTION...] URL TUPLE...|-",
    .summary = "Write tuples",
    .help = "A TUPLE is a JSON array or object, such as '[\"job\",1]'. With -, it reads one from\n"
            "each line of standard input. It stops at the first that is bad, and names it.\n\n"
            "  --timeout SECONDS      the longest wait for room in a full space (no limit)\n"
            "  --lifetime SECONDS     the tuples expire after so long (never)\n",
    .run = write_tuples,
};
