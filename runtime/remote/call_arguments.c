/* From a request's words to a verb, its arguments and its options. */
#include "remote/call.h"
#include "remote/json.h"
#include "remote/number.h"
#include "remote/packed.h"

enum {
    MOST_NOTICES = 1 << 20,
    LONGEST_KNOWN = 256
};

/* For "%.*s". */
#define QUOTED(word) (int)((word).size < 40 ? (word).size : 40), (word).text

static const ramie_verb *find_verb(ramie_word name)
{
    static const ramie_verb *const lists[] = {ramie_space_verbs, ramie_watch_verbs,
                                              ramie_connection_verbs};
    for (size_t i = 0; i < RAMIE_COUNT_OF(lists); i++)
        for (const ramie_verb *verb = lists[i]; verb->name; verb++)
            if (ramie_word_is(name, verb->name))
                return verb;
    return NULL;
}

static int parse_seconds(ramie_call *call, ramie_word word, int64_t *nanoseconds)
{
    if (ramie_parse_seconds(word.text, word.size, nanoseconds))
        return 0;
    return ramie_fail(call->problem, -EINVAL, "'%.*s' is not a number of seconds", QUOTED(word));
}

static int parse_count(ramie_call *call, ramie_word word, int64_t most, uint32_t *count)
{
    int64_t number;
    if (!ramie_parse_integer(word.text, word.size, &number) || number < 1 || number > most)
        return ramie_fail(call->problem, -EINVAL, "'%.*s' is not a number from 1 to %ld",
                          QUOTED(word), most);
    *count = (uint32_t)number;
    return 0;
}

static int parse_changes(ramie_call *call, ramie_word word)
{
    for (size_t start = 0, end; start <= word.size; start = end + 1) {
        const char *comma = memchr(word.text + start, ',', word.size - start);
        end = comma ? (size_t)(comma - word.text) : word.size;
        ramie_word name = {word.text + start, end - start};
        unsigned change = ramie_word_is(name, "WRITE")   ? RAMIE_WRITTEN
                          : ramie_word_is(name, "TAKE")  ? RAMIE_TAKEN
                          : ramie_word_is(name, "LAPSE") ? RAMIE_LAPSED
                                                         : 0;
        if (!change)
            return ramie_fail(call->problem, -EINVAL, "CHANGES takes some of write,take,lapse");
        call->changes |= change;
    }
    return 0;
}

static int parse_value(ramie_call *call, ramie_call_option option, ramie_word word)
{
    switch (option) {
    case RAMIE_WITH_TIMEOUT:
        if (parse_seconds(call, word, &call->timeout) < 0)
            return -EINVAL;
        return call->timeout < 0 ? ramie_fail(call->problem, -EINVAL, "TIMEOUT is negative") : 0;
    case RAMIE_WITH_LIFETIME:
        return parse_seconds(call, word, &call->lifetime);
    case RAMIE_WITH_COUNT:
        return parse_count(call, word, RAMIE_RESP_MAX_COUNT, &call->count);
    case RAMIE_WITH_CAPACITY:
        return parse_count(call, word, MOST_NOTICES, &call->capacity);
    default:
        return parse_changes(call, word);
    }
}

static unsigned find_option(ramie_word word)
{
    /* In the order of their bits. */
    static const char *const names[] = {"TIMEOUT", "COUNT",    "LIFETIME",
                                        "ID",      "CAPACITY", "CHANGES"};
    for (unsigned i = 0; i < RAMIE_COUNT_OF(names); i++)
        if (ramie_word_is(word, names[i]))
            return 1U << i;
    return 0;
}

static int misused(ramie_call *call, const ramie_verb *verb)
{
    return ramie_fail(call->problem, -EINVAL, "usage: %s %s", verb->name, verb->usage);
}

static int parse_options(ramie_call *call, const ramie_verb *verb, const ramie_word *word,
                         const ramie_word *end)
{
    while (word < end) {
        unsigned option = find_option(*word++) & verb->options & ~call->given;
        if (!option || (option != RAMIE_WITH_ID && word == end))
            return misused(call, verb);
        call->given |= option;
        if (option != RAMIE_WITH_ID && parse_value(call, option, *word++) < 0)
            return -EINVAL;
    }
    return 0;
}

int ramie_call_parse(ramie_call *call, const ramie_word *words, size_t count,
                     const ramie_verb **verb)
{
    size_t name = call->tag >= 0 ? 2 : 0;
    if (count <= name)
        return ramie_fail(call->problem, -EINVAL, "the request names no command");
    const ramie_verb *found = find_verb(words[name]);
    if (!found)
        return ramie_fail(call->problem, -EINVAL, "unknown command '%.*s'; COMMANDS lists them",
                          QUOTED(words[name]));
    *verb = found;
    call->arguments = words + name + 1;
    size_t left = count - name - 1, taken = found->fewest;
    if (left < taken)
        return misused(call, found);
    while (taken < left && taken < found->most &&
           !(found->options && find_option(call->arguments[taken])))
        taken++;
    call->argument_count = taken;
    call->timeout = RAMIE_FOREVER;
    call->count = 1;
    call->given = call->capacity = call->changes = 0;
    call->lifetime = 0;
    return parse_options(call, found, call->arguments + taken, words + count);
}

static int recall_pattern(ramie_call *call, ramie_word word, ramie_fields *pattern)
{
    ramie_known_pattern *known = &call->session->known;
    if (word.size != known->text.size || memcmp(word.text, known->text.text, word.size) != 0) {
        known->text.size = 0;
        ramie_arena_reset(&known->arena);
        char *copy = ramie_arena_alloc(&known->arena, word.size);
        int result = copy ? ramie_json_parse(word.text, word.size, &known->arena, true,
                                             &known->fields, NULL, call->problem)
                          : -ENOMEM;
        if (result < 0)
            return result;
        known->text = (ramie_word){memcpy(copy, word.text, word.size), word.size};
    }
    *pattern = known->fields;
    return 0;
}

static bool is_packed(ramie_word word)
{
    return word.size > 0 && *word.text == RAMIE_PACKED_MARK;
}

static int parse_fields(ramie_call *call, ramie_word word, ramie_fields *fields,
                        ramie_value *attachment)
{
    if (!is_packed(word) && !attachment && !call->deferred && word.size > 0 &&
        word.size <= LONGEST_KNOWN)
        return recall_pattern(call, word, fields);
    if (!is_packed(word))
        return ramie_json_parse(word.text, word.size, call->arena, !attachment, fields, attachment,
                                call->problem);
    int result = ramie_unpack(word.text, word.size, call->arena, fields, attachment);
    return result == -EBADMSG ? ramie_fail(call->problem, -EINVAL, "bad packed bytes") : result;
}

/* Values take many times the room of their text, and a call that waits keeps them. */
static int parse_on_account(ramie_call *call, ramie_word word, ramie_fields *fields,
                            ramie_value *attachment)
{
    ramie_service *service = call->session->service;
    size_t cost = word.size > RAMIE_SMALL_BUFFER && !is_packed(word)
                      ? ramie_json_cost(word.text, word.size)
                      : 0;
    if (cost > service->options.max_buffered)
        return ramie_fail(call->problem, -E2BIG,
                          "parsing this JSON takes %zu bytes, and the server's buffers have %zu",
                          cost, service->options.max_buffered);
    if (cost && !ramie_service_reserve(service, cost))
        return -ENOBUFS;
    size_t before = call->arena->held;
    int result = parse_fields(call, word, fields, attachment);
    if (cost)
        ramie_service_unreserve(service, cost);
    size_t kept = call->arena->held - before;
    if (result < 0 || kept == 0)
        return result;
    if (!ramie_service_reserve(service, kept))
        return -ENOBUFS;
    call->reserved += kept;
    return result;
}

int ramie_call_fields(ramie_call *call, size_t index, ramie_fields *fields, ramie_value *attachment)
{
    bool is_large =
        call->request.size > (call->deferred ? RAMIE_SMALL_REQUEST : RAMIE_SMALL_BUFFER);
    return (is_large ? parse_on_account : parse_fields)(call, call->arguments[index], fields,
                                                        attachment);
}

int ramie_call_integer(ramie_call *call, size_t index, int64_t *integer)
{
    ramie_word word = call->arguments[index];
    if (ramie_parse_integer(word.text, word.size, integer))
        return 0;
    return ramie_fail(call->problem, -EINVAL, "'%.*s' is not an integer", QUOTED(word));
}

int ramie_call_seconds(ramie_call *call, size_t index, int64_t *nanoseconds)
{
    return parse_seconds(call, call->arguments[index], nanoseconds);
}
