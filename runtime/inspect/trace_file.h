/* The file that RAMIE_TRACE names: a JSON array of Chrome's trace events, one a line. */
#pragma once

#include "sched/worker.h"

/* Adds an event of the calling thread at `time`. `format` gives its members beyond pid, tid and ts.
 */
void ramie_trace_emit(ramie_time time, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* For a time or a duration in microseconds, with every digit exact. */
#define RAMIE_MICROS "%lld.%03d"
#define RAMIE_MICROS_OF(ns) (long long)((ns) / 1000), (int)((ns) % 1000)
