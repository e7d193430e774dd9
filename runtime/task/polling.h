/* Where a poll runs, and for how long. */
#pragma once

#include <ramie/future.h>

/* Polls on the calling fiber or thread as a worker would, so that a blocking wait aborts. A poll
 * that is not `limited` never gives way. */
int ramie_poll_here(ramie_future *future, ramie_waker *waker, bool limited);

/* Whether a future that could go on at once must return RAMIE_PENDING instead; if so, `waker` has
 * been woken. A future that always finds its waits ready would otherwise keep its worker, and never
 * meet its deadline or cancellation. */
bool ramie_poll_gives_way(ramie_waker *waker);
