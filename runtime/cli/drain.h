/* Taking tuples in order to print them. */
#pragma once

#include "cli/command.h"

#include <ramie/space.h>

/* Waits for a match, prints it and removes it. With `all`, it goes on until there is none. */
ramie_exit ramie_cli_drain(ramie_space *space, ramie_fields pattern, bool all, ramie_time deadline);
