/* Making memory fault on any access. */
#pragma once

#include "sys/base.h"

/* Returns 0 or a negative errno value. */
int ramie_guard_install(void *start, size_t size);

/* Whether guards cost the process two of its mappings each. */
bool ramie_guards_use_mprotect(void);

/* Takes that path from now on, as older kernels do. */
void ramie_guards_force_mprotect(void);
