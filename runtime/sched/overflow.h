/* Naming the fiber whose stack has overflowed. */
#pragma once

/* Makes an overflow on the calling thread print its message before the process dies. The first call
 * chains a handler onto SIGSEGV; later ones on the same thread cost a thread-local load. */
void ramie_overflow_watch(void);
