/* Descriptor waits that a host's scheduler serves in the reactor's place. */
#pragma once

#include "reactor/watch.h"
#include "sched/host.h"

/* A case kind's `arm` and `disarm`, on the host's thread. */
int ramie_hosted_watch_arm(ramie_host *host, ramie_watch *watch, ramie_case *c);
void ramie_hosted_watch_disarm(ramie_host *host, ramie_watch *watch, ramie_case *c);

/* On any thread: ends every host's waits on the descriptor with -EBADF. */
void ramie_hosted_watches_fail(ramie_watch *watch);
