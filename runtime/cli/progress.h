/* The line at the foot of the terminal that says how `ramie work` is doing. */
#pragma once

#include "cli/job.h"

typedef struct ramie_progress ramie_progress;

/* Returns NULL, with nothing changed, if standard error is no terminal that can show it. Otherwise
 * whatever this process and its children write to the terminal appears above the line. */
ramie_progress *ramie_progress_begin(ramie_workshop *workshop);

/* Leaves the last figures on the screen. Accepts NULL. */
void ramie_progress_end(ramie_progress *progress);
