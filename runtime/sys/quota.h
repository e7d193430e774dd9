/* The CPU time and memory that the process's control groups allow it. */
#pragma once

#include <stddef.h>

/* In whole CPUs, rounded up: the tightest quota of the process's group and its parents, under
 * cgroup v1 or v2. UINT_MAX if there is none. `root` precedes every path that is read. */
unsigned ramie_cpu_quota(const char *root);

/* The same in bytes of memory; SIZE_MAX if there is none. */
size_t ramie_memory_quota(const char *root);
