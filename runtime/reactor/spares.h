/* Threads that stand in for workers stuck in one job. Only the watchdog calls these. */
#pragma once

#include "sys/base.h"

#include <ramie/time.h>

/* Zeroed at first. */
typedef struct ramie_spares {
    ramie_time held_up_since; /* new jobs have waited with nobody to start them; else zero */
    int allowance;            /* spares that may start jobs, beyond one for each stuck worker */
} ramie_spares;

/* After the workers' `stuck` flags have been set: calls up spares, and dismisses them. */
void ramie_spares_adjust(ramie_spares *spares, ramie_time now);

/* Ends the threads of spares that were last needed before `time`. */
void ramie_spares_retire(ramie_time time);

/* Whether a later call of that could end any. */
bool ramie_spares_linger(void);
