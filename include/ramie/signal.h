/* Signals as something to wait for. */
#ifndef RAMIE_SIGNAL_H
#define RAMIE_SIGNAL_H

#include <ramie/select.h>

#include <signal.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_signals ramie_signals;

#define RAMIE_MAX_SIGNAL_SETS 64

/* Catches the signals from now on, in place of their present actions. Every open set that names a
 * signal gets it. Some thread must have it unblocked. Returns -EINVAL for one that
 * cannot be caught or that reports a fault, and -EMFILE past RAMIE_MAX_SIGNAL_SETS. */
RAMIE_API int ramie_signals_open(ramie_signals **signals, const int *numbers, size_t count);

/* Waits for a signal and returns its number. Repeats of one that is not yet taken count as one. */
RAMIE_API int ramie_signals_wait(ramie_signals *signals, ramie_time deadline);

/* ramie_signals_wait() as a case of select. */
RAMIE_API ramie_case ramie_case_signals(ramie_signals *signals);

/* Frees a set on which nobody waits. A signal that no set names any more gets its former action
 * back, as all do in the child of a fork. Accepts NULL. */
RAMIE_API void ramie_signals_close(ramie_signals *signals);

RAMIE_END_DECLS

#endif
