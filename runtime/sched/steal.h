/* Taking jobs from other workers, and knowing when that is not worth it. */
#pragma once

#include "sched/worker.h"

/* Moves some jobs to the thief's queues from the nearest worker that has any. */
bool ramie_steal(ramie_worker *thief);

/* The same from workers that are stuck, for a thief that has work of its own. */
void ramie_steal_from_stuck(ramie_worker *thief);

/* For a thief that has run dry: whether what it last stole took less time than moving it did. */
bool ramie_steal_was_futile(ramie_worker *thief);

/* Forgets the past, so that the next theft takes a full share. */
void ramie_steal_afresh(ramie_worker *thief);
