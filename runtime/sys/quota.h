/* The CPU time that the process's control groups allow it. */
#pragma once

/* In whole CPUs, rounded up: the tightest quota of the process's group and its parents, under
 * cgroup v1 or v2. UINT_MAX if there is none. `root` precedes every path that is read. */
unsigned ramie_cpu_quota(const char *root);
