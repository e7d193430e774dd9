/* What the kernel's scheduler can do for, and say of, a thread. */
#pragma once

#include "sys/base.h"

#include <sys/types.h>

/* Asks for short time slices, so that the caller gets the CPU soon after it wakes even beside
 * threads that compute. Its share stays the same. Kernels before 6.12 ignore it. */
void ramie_thread_ask_short_slice(void);

/* Whether a thread of this process is running or wants to. False if that cannot be read. */
bool ramie_thread_runnable(pid_t id);
