/* Blocking a thread on a word of memory. */
#pragma once

#include "sys/atomic.h"
#include "sys/clock.h"
#include "sys/syscall.h"

#include <linux/futex.h>

/* Blocks while `*word` is `expected`, and may return for no reason. False: the deadline passed. */
static inline bool ramie_futex_wait(_Atomic uint32_t *word, uint32_t expected, ramie_time deadline)
{
    struct timespec until = ramie_timespec_of(deadline < 0 ? 0 : deadline);
    return ramie_syscall(futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                         deadline == RAMIE_FOREVER ? NULL : &until, NULL,
                         FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

/* Wakes every thread blocked on `word`, which may have been freed already. */
static inline void ramie_futex_wake(_Atomic uint32_t *word)
{
    (void)ramie_syscall(futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}
