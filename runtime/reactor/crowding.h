/* How many of the pinned workers should serve. Only the watchdog calls these. */
#pragma once

#include <ramie/time.h>

/* What is remembered from tick to tick. It starts zeroed. */
typedef struct ramie_crowding {
    uint32_t benched;   /* so many of the last pinned workers serve only their bound fibers */
    uint32_t before;    /* the same, before the trial that is under way */
    double rate_before; /* calls a nanosecond */
    bool in_trial;
    bool went_up;  /* the latest trial was of more workers */
    int64_t pause; /* from the end of that to the next */
    ramie_time trial_at;

    /* The ticks that are being measured. */
    int ticks; /* below zero while a change settles */
    int64_t span;
    uint64_t calls, meetings;
    ramie_time ticked_at;
    uint64_t thefts;
} ramie_crowding;

/* Each tick, once the workers' `stuck` flags are up to date. */
void ramie_crowding_adjust(ramie_crowding *self, ramie_time now);
