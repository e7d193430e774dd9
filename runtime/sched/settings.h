/* From what the user asked for to the settings in force. */
#pragma once

#include "sys/base.h"

#include <ramie/runtime.h>

/* Fills in every default of `settings`, and loads the topology. Returns the number of CPUs, or an
 * error with nothing loaded. */
int ramie_settings_resolve(ramie_config *settings);
