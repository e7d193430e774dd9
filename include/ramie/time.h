/* Deadlines. Every wait takes one, so a single deadline can bound a series of calls. */
#ifndef RAMIE_TIME_H
#define RAMIE_TIME_H

#include <ramie/base.h>

RAMIE_BEGIN_DECLS

/* Nanoseconds on CLOCK_MONOTONIC: a point in time, not a duration. A bare 5 * RAMIE_SECOND, or -1,
 * lies in the past, so a wait that is given one times out at once. Use ramie_after(). */
typedef int64_t ramie_time;

/* Succeed at once or return -ETIMEDOUT. Such a call never switches and ignores cancellation. */
#define RAMIE_NOWAIT ((ramie_time)0)
#define RAMIE_FOREVER ((ramie_time)INT64_MAX)

/* Durations, as in ramie_after(5 * RAMIE_SECOND). */
#define RAMIE_MICROSECOND INT64_C(1000)
#define RAMIE_MILLISECOND INT64_C(1000000)
#define RAMIE_SECOND INT64_C(1000000000)

RAMIE_API ramie_time ramie_now(void);

/* The deadline `ns` from now, saturating at RAMIE_NOWAIT and RAMIE_FOREVER. */
RAMIE_API ramie_time ramie_after(int64_t ns);

/* Wait for a duration or until a time, and never wake early. Return 0 or -ECANCELED. */
RAMIE_API int ramie_sleep(int64_t ns);
RAMIE_API int ramie_sleep_until(ramie_time deadline);

RAMIE_END_DECLS

#endif
