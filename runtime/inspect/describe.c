/* A case's own code cannot describe it, since the case may be gone at any moment. So this file
 * knows the few kinds that have more to say than an address. */
#include "inspect/describe.h"

#include "inspect/peek.h"
#include "inspect/quote.h"
#include "reactor/watch.h"
#include "sched/host.h"
#include "sched/wait.h"
#include "space/operations.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

/* How much of a wait and of a pattern is shown. */
enum {
    MOST_CASES = 8,
    MOST_ITEMS = 16,
    MOST_DEPTH = 2
};

thread_local bool ramie_peeks_directly;

char *ramie_describe_fiber(const ramie_fiber *fiber)
{
    ramie_fiber copy;
    ramie_fiber_extra extra;
    bool seen = ramie_peek(&copy, fiber);
    if (!seen || !copy.extra || !ramie_peek(&extra, copy.extra))
        extra = (ramie_fiber_extra){};
    const char *gap = *extra.name ? " " : "";
    ramie_quoted quoted = ramie_quote(extra.name, strnlen(extra.name, RAMIE_MAX_NAME));
    const char *name = *extra.name ? quoted.text : "";
    char *title;
    /* A simulation's fibers go by their numbers, which are the same in each run. */
    int size = ramie_peeks_directly && extra.hosting.number
                   ? asprintf(&title, "fiber %" PRIu64 "%s%s", extra.hosting.number, gap, name)
                   : asprintf(&title, "%s %s%s%p", seen && !copy.fn ? "thread" : "fiber", name, gap,
                              (const void *)fiber);
    return size < 0 ? NULL : title;
}

static void print_fiber(FILE *out, const ramie_fiber *fiber)
{
    char *title = ramie_describe_fiber(fiber);
    fputs(title ? title : "?", out);
    free(title);
}

static void print_value(FILE *out, ramie_value value, int depth);

static void print_items(FILE *out, ramie_value container, int depth)
{
    bool map = container.kind == RAMIE_KIND_MAP;
    size_t count = (size_t)container.size << map, shown = 0;
    fputc(map ? '{' : '[', out);
    for (ramie_value item; shown < count; shown++) {
        fputs(!shown ? "" : map && shown % 2 ? ": " : ", ", out);
        if (depth == MOST_DEPTH || shown == MOST_ITEMS ||
            !ramie_peek_item(&item, container.as.items, shown))
            break;
        print_value(out, item, depth + 1);
    }
    fprintf(out, "%s%c", shown < count ? "..." : "", map ? '}' : ']');
}

static void print_value(FILE *out, ramie_value value, int depth)
{
    static const char *const words[RAMIE_KIND_OVERSIZED] = {
        [RAMIE_KIND_NIL] = "nil",         [RAMIE_KIND_BYTES] = "bytes",
        [RAMIE_KIND_BLOB] = "blob",       [RAMIE_KIND_ANY] = "any",
        [RAMIE_KIND_TYPE] = "type",       [RAMIE_KIND_RANGE] = "range",
        [RAMIE_KIND_PREDICATE] = "where", [RAMIE_KIND_SLOT] = "slot",
        [RAMIE_KIND_POINTER] = "pointer"};
    char text[RAMIE_QUOTE_LIMIT];
    switch (value.kind) {
    case RAMIE_KIND_BOOLEAN:
        fputs(value.as.integer ? "true" : "false", out);
        break;
    case RAMIE_KIND_INTEGER:
        fprintf(out, "%" PRId64, value.as.integer);
        break;
    case RAMIE_KIND_DOUBLE:
        fprintf(out, "%g", value.as.real);
        break;
    case RAMIE_KIND_STRING:
    case RAMIE_KIND_SYMBOL:
        if (ramie_peek_bytes(text, value.as.text,
                             value.size < sizeof text ? value.size : sizeof text))
            fprintf(out, "%s%s", value.kind == RAMIE_KIND_SYMBOL ? ":" : "",
                    ramie_quote(text, value.size).text);
        break;
    case RAMIE_KIND_LIST:
    case RAMIE_KIND_MAP:
        print_items(out, value, depth);
        break;
    default:
        fputs(value.kind < RAMIE_COUNT_OF(words) && words[value.kind] ? words[value.kind] : "?",
              out);
    }
}

/* Each prints what a case waits on, and returns the one fiber that could end the wait, if any. */

static const ramie_fiber *print_joined(FILE *out, const ramie_case *c)
{
    print_fiber(out, c->object);
    return c->object;
}

static bool is_hosted_here(const ramie_fiber *fiber)
{
    const ramie_fiber_extra *extra = TAILQ_FIRST(&ramie_this_thread()->host->fibers);
    while (extra && extra->hosting.fiber != fiber)
        extra = TAILQ_NEXT(extra, hosting.link);
    return extra;
}

/* A mutex begins with its holder and some flags. A select or a task holds it under no name. */
static const ramie_fiber *print_mutex(FILE *out, const ramie_case *c)
{
    uintptr_t holder;
    fprintf(out, "%p", c->object);
    if (!ramie_peek(&holder, c->object) || !(holder &= -(uintptr_t)alignof(ramie_fiber)))
        return NULL;
    fputs(", held by ", out);
    /* The holder may have ended without unlocking, and its record be freed. */
    if (ramie_peeks_directly && !is_hosted_here((const ramie_fiber *)holder)) {
        fputs("a fiber that has ended or is outside the simulation", out);
        return NULL;
    }
    print_fiber(out, (const ramie_fiber *)holder);
    return (const ramie_fiber *)holder;
}

static const ramie_fiber *print_number(FILE *out, const ramie_case *c)
{
    fprintf(out, "%d for%s%s", (int)(intptr_t)c->object, c->detail & POLLIN ? " reading" : "",
            c->detail & POLLOUT  ? " writing"
            : c->detail & POLLIN ? ""
                                 : " other events");
    return NULL;
}

static const ramie_fiber *print_watch(FILE *out, const ramie_case *c)
{
    int fd;
    if (ramie_peek_member(&fd, (const ramie_watch *)c->object, fd))
        fprintf(out, "descriptor %d", fd);
    return NULL;
}

static const ramie_fiber *print_pattern(FILE *out, const ramie_case *c)
{
    const ramie_request *request;
    ramie_fields pattern;
    if (ramie_peek(&request, c->data) && ramie_peek_member(&pattern, request, pattern))
        print_value(out, pattern, 0);
    fprintf(out, " in %p", c->object);
    return NULL;
}

static const ramie_fiber *print_case(FILE *out, const ramie_case *c)
{
    static const struct {
        const char *name;
        const ramie_fiber *(*print)(FILE *out, const ramie_case *c);
    } known[] = {{"join", print_joined},        {"mutex", print_mutex},
                 {"descriptor", print_number},  {"read", print_watch},
                 {"write", print_watch},        {"tuple read", print_pattern},
                 {"tuple take", print_pattern}, {"tuple lease", print_pattern}};
    const char *address;
    char name[32] = "";
    if (!ramie_peek_member(&address, c->kind, name) ||
        !ramie_peek_string(name, address, sizeof name - 1))
        return NULL;
    fprintf(out, "%s ", name);
    for (size_t i = 0; i < RAMIE_COUNT_OF(known); i++)
        if (!strcmp(name, known[i].name))
            return known[i].print(out, c);
    fprintf(out, "%p", c->object);
    return NULL;
}

void ramie_describe_wait(ramie_sighting *sighting, const ramie_wait *wait)
{
    ramie_wait copy;
    size_t size;
    FILE *out = ramie_peek(&copy, wait) ? open_memstream(&sighting->awaited, &size) : NULL;
    if (!out)
        return;
    sighting->since = copy.since;
    uint32_t shown = 0;
    ramie_case c;
    for (uint32_t i = 0;
         i < copy.count && i < RAMIE_MAX_CASES && ramie_peek_item(&c, copy.cases, i); i++) {
        if (!c.kind)
            continue;
        fputs(shown ? ", or " : "", out);
        if (shown++ == MOST_CASES) {
            fputs("more", out);
            break;
        }
        const ramie_fiber *blocker = print_case(out, &c);
        sighting->blocker = shown == 1 ? blocker : NULL;
    }
    fputs(shown ? "" : "sleep", out);
    fclose(out);
}
