/* The reactor thread. sched/poller.h has the rest of its interface. */
#pragma once

void ramie_watchdog_after_fork(void);
