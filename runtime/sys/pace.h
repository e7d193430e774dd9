/* What a thread counts so that the watchdog can tell whether more workers help; see
 * reactor/crowding.c. The counts are advice, so they wrap, order nothing and are not steered. */
#pragma once

#include "sys/base.h"

#include <stdatomic.h>

typedef struct ramie_pace {
    _Atomic uint32_t calls;      /* that may wait; as many with contention as without */
    _Atomic uint32_t collisions; /* with another thread, in an operation on one object */
    _Atomic uint32_t idlings;    /* of its worker */
} ramie_pace;

RAMIE_INLINE uint32_t ramie_pace_read(const _Atomic uint32_t *count)
{
    return atomic_load_explicit(count, memory_order_relaxed);
}

/* Only on the count's own thread. */
RAMIE_INLINE void ramie_pace_add(_Atomic uint32_t *count, uint32_t amount)
{
    atomic_store_explicit(count, ramie_pace_read(count) + amount, memory_order_relaxed);
}
