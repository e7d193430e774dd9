/* The pick that ends each round, which keeps any queued job from waiting for ever. */
#pragma once

#include "sched/worker.h"

/* Inside the gate. Returns NULL if the queues are empty. `early` says that the watchdog cut the
 * round short, so it may have held only one long job. */
ramie_job *ramie_fair_pop(ramie_worker *worker, ramie_time now, bool early);
