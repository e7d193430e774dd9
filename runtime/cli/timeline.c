/* inspect/trace.c writes what this reads: an event a line, each after "[" or ",". */
#include "cli/timeline.h"

#include "cli/client.h"
#include "cli/lines.h"
#include "remote/json_syntax.h"

#include <ctype.h>
#include <stdckdint.h>
#include <stdlib.h>

/* About eleven days. It keeps sums of times within 64 bits. */
static const double most_microseconds = 1e12;

typedef struct reader {
    ramie_timeline *timeline;
    ramie_arena arena; /* for one line */
    const char *latest_name;
} reader;

static ramie_value member(ramie_value map, const char *key)
{
    const ramie_value *value = ramie_map_find(map, ramie_string(key));
    return value ? *value : ramie_nil();
}

static bool is(ramie_value value, const char *text)
{
    return ramie_value_matches(value, ramie_string(text));
}

/* Returns -1 for anything but a plausible number of microseconds. */
static int64_t nanoseconds(ramie_value value)
{
    double microseconds = value.kind == RAMIE_KIND_DOUBLE    ? value.as.real
                          : value.kind == RAMIE_KIND_INTEGER ? (double)value.as.integer
                                                             : -1;
    return microseconds >= 0 && microseconds < most_microseconds
               ? (int64_t)(microseconds * 2000 + 1) / 2
               : -1;
}

/* Keeps only what a terminal shows as text. */
static void copy_text(char *to, size_t room, ramie_value value)
{
    size_t size = value.kind != RAMIE_KIND_STRING ? 0 : value.size < room ? value.size : room - 1;
    for (size_t i = 0; i < size; i++)
        to[i] = isprint((unsigned char)value.as.text[i]) ? value.as.text[i] : (char)'?';
    to[size] = 0;
}

static const char *keep_name(reader *in, ramie_value name)
{
    ramie_excerpt excerpt = ramie_excerpt_of(name);
    if (in->latest_name && strcmp(in->latest_name, excerpt.text) == 0)
        return in->latest_name;
    size_t size = strlen(excerpt.text) + 1;
    char *copy = ramie_arena_alloc(&in->timeline->names, size);
    in->timeline->moments.failed |= !copy;
    return in->latest_name = copy ? memcpy(copy, excerpt.text, size) : "";
}

static bool add_moment(reader *in, ramie_value event, struct ramie_track *track, bool is_run)
{
    char address[24];
    copy_text(address, sizeof address, member(event, "bind_id"));
    ramie_value name = member(event, "name");
    ramie_moment moment = {.job = strtoull(address, NULL, 16),
                           .time = nanoseconds(member(event, "ts")),
                           .kind = is_run              ? RAMIE_MOMENT_RUN
                                   : is(name, "spawn") ? RAMIE_MOMENT_SPAWN
                                                       : RAMIE_MOMENT_WAKE,
                           .duration = is_run ? nanoseconds(member(event, "dur")) : 0};
    if (!moment.job || moment.time < 0 || moment.duration < 0 || (is_run && !track))
        return false;
    if (is_run) {
        moment.yields = ramie_value_matches(member(event, "flow_out"), ramie_boolean(true));
        moment.name = keep_name(in, name);
        track->runs++;
        if (ckd_add(&track->busy, track->busy, moment.duration))
            return false;
    }
    ramie_timeline *timeline = in->timeline;
    if (timeline->moments.size == 0 || moment.time < timeline->first)
        timeline->first = moment.time;
    if (moment.time + moment.duration > timeline->last)
        timeline->last = moment.time + moment.duration;
    ramie_output_add(&timeline->moments, &moment, sizeof moment);
    return true;
}

static bool add_event(reader *in, const char *line, size_t size)
{
    in->timeline->is_whole = strcmp(line, "]") == 0;
    if (in->timeline->is_whole)
        return true;
    ramie_value event;
    const char *reason;
    ramie_arena_reset(&in->arena);
    if ((*line != '[' && *line != ',') ||
        ramie_json_read(line + 1, size - 1, &in->arena, &event, &reason) < 0 ||
        event.kind != RAMIE_KIND_MAP)
        return false;
    ramie_value category = member(event, "cat"), thread = member(event, "tid");
    struct ramie_track *track =
        thread.kind == RAMIE_KIND_INTEGER && (uint64_t)thread.as.integer < RAMIE_MOST_TRACKS
            ? &in->timeline->tracks[thread.as.integer]
            : NULL;
    if (is(category, "run") || is(category, "queue"))
        return add_moment(in, event, track, is(category, "run"));
    if (track && is(category, "steal"))
        track->steals++;
    else if (track && is(member(event, "name"), "thread_name"))
        copy_text(track->name, sizeof track->name, member(member(event, "args"), "name"));
    return true;
}

static bool read_events(reader *in, ramie_lines *lines, const char *path)
{
    size_t events = 0, bad_line = 0;
    char *line;
    ssize_t size;
    while ((size = ramie_lines_next(lines, &line, RAMIE_FOREVER)) > 0 && !bad_line) {
        if (add_event(in, line, (size_t)size))
            events++;
        else
            bad_line = lines->number;
    }
    if (size < 0 && size != -ENODATA)
        ramie_say("%s, line %zu: %s", path, lines->number + 1, ramie_lines_error_text(size));
    else if (events == 0)
        ramie_say("%s is not a timeline written under RAMIE_TRACE", path);
    else if (size > 0)
        ramie_say("%s, line %zu: not an event as RAMIE_TRACE writes it", path, bad_line);
    else if (in->timeline->moments.failed)
        ramie_say("%s: out of memory", path);
    else
        return true;
    return false;
}

static int by_job_and_time(const void *left, const void *right)
{
    const ramie_moment *a = left, *b = right;
    if (a->job != b->job)
        return a->job < b->job ? -1 : 1;
    return a->time != b->time ? (a->time < b->time ? -1 : 1) : (int)a->kind - (int)b->kind;
}

bool ramie_timeline_read(ramie_timeline *timeline, const char *path)
{
    ramie_lines lines;
    if (!ramie_lines_open(&lines, path))
        return false;
    reader in = {.timeline = timeline};
    bool succeeded = read_events(&in, &lines, path);
    ramie_arena_free(&in.arena);
    ramie_lines_close(&lines);
    if (succeeded && timeline->moments.size)
        qsort(timeline->moments.data, timeline->moments.size / sizeof(ramie_moment),
              sizeof(ramie_moment), by_job_and_time);
    return succeeded;
}

void ramie_timeline_free(ramie_timeline *timeline)
{
    ramie_output_free(&timeline->moments);
    ramie_arena_free(&timeline->names);
}
