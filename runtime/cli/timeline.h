/* The scheduler's events, read back from a file that RAMIE_TRACE named. */
#pragma once

#include "remote/buffer.h"

#include <ramie/time.h>

/* Of events at one instant, a job is queued before it runs. */
typedef enum ramie_moment_kind {
    RAMIE_MOMENT_SPAWN,
    RAMIE_MOMENT_WAKE,
    RAMIE_MOMENT_RUN
} ramie_moment_kind;

typedef struct ramie_moment {
    uint64_t job; /* an address, which a later spawn may use again */
    ramie_time time;
    ramie_moment_kind kind;
    /* The rest is about a run. */
    bool yields; /* the job was queued again when it ended */
    int64_t duration;
    const char *name; /* as JSON */
} ramie_moment;

#define RAMIE_MOST_TRACKS 8192

/* Empty when zeroed. */
typedef struct ramie_timeline {
    ramie_output moments; /* an array of them, by job and then by time */
    ramie_arena names;
    ramie_time first, last;
    bool is_whole; /* it has its closing bracket */
    /* By thread id. */
    struct ramie_track {
        int64_t busy;
        uint64_t runs, steals;
        char name[24];
    } tracks[RAMIE_MOST_TRACKS];
} ramie_timeline;

/* Says why if it cannot. Only the last line may be unfinished. Free it whatever the result. */
bool ramie_timeline_read(ramie_timeline *timeline, const char *path);
void ramie_timeline_free(ramie_timeline *timeline);
