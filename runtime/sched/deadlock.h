/* Describing a simulation that does not end. inspect/ defines it. */
#pragma once

#include "sched/host.h"

#include <ramie/simulation.h>

/* Writes the seed, and a line for each fiber, oldest first. `status` is -EDEADLK or -ELOOP. */
void ramie_deadlock_report(ramie_host *host, const ramie_simulation *options,
                           const ramie_simulation_outcome *outcome, int status);
