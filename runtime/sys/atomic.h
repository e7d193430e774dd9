/* Atomics with the ordering spelt out, as in ramie_load(&flag, acquire). The runtime uses no
 * others, so that a steered build sees every access. */
#pragma once

#include "sys/base.h"
#include "sys/steer.h"

#include <stdatomic.h>

#define ramie_load(at, order) atomic_load_explicit(RAMIE_STEER(at, false), memory_order_##order)
#define ramie_store(at, value, order)                                                              \
    atomic_store_explicit(RAMIE_STEER(at, true), value, memory_order_##order)
#define ramie_exchange(at, value, order)                                                           \
    atomic_exchange_explicit(RAMIE_STEER(at, true), value, memory_order_##order)
#define ramie_fetch_add(at, value, order)                                                          \
    atomic_fetch_add_explicit(RAMIE_STEER(at, true), value, memory_order_##order)
#define ramie_fetch_sub(at, value, order)                                                          \
    atomic_fetch_sub_explicit(RAMIE_STEER(at, true), value, memory_order_##order)
#define ramie_fetch_or(at, value, order)                                                           \
    atomic_fetch_or_explicit(RAMIE_STEER(at, true), value, memory_order_##order)
#define ramie_fetch_and(at, value, order)                                                          \
    atomic_fetch_and_explicit(RAMIE_STEER(at, true), value, memory_order_##order)

/* A strong compare-and-swap. A failure stores what it found in `*expected`, with the reading half
 * of `order`. */
#define ramie_cas(at, expected, value, order)                                                      \
    atomic_compare_exchange_strong_explicit(RAMIE_STEER(at, true), expected, value,                \
                                            memory_order_##order, RAMIE_READING_##order)
#define RAMIE_READING_relaxed memory_order_relaxed
#define RAMIE_READING_release memory_order_relaxed
#define RAMIE_READING_acquire memory_order_acquire
#define RAMIE_READING_acq_rel memory_order_acquire
#define RAMIE_READING_seq_cst memory_order_seq_cst

/* Adds to a counter that has one writer and any number of readers, with no locked instruction. */
#define ramie_bump(at, amount, order) ramie_store(at, ramie_load(at, relaxed) + (amount), order)

/* Orders earlier stores before later loads. It publishes nothing to ThreadSanitizer. */
RAMIE_INLINE void ramie_fence(void)
{
    atomic_thread_fence(memory_order_seq_cst);
}

/* The same, after a read-modify-write that followed those stores. */
RAMIE_INLINE void ramie_fence_after_update(void)
{
#ifdef __x86_64__
    /* Every locked instruction is a full fence. */
    atomic_signal_fence(memory_order_seq_cst);
#else
    ramie_fence();
#endif
}

/* One turn of a loop that waits for another thread. */
RAMIE_INLINE void ramie_relax(void)
{
    ramie_steer_spin();
#ifdef __x86_64__
    __builtin_ia32_pause();
#else
    /* AArch64's `yield` takes no time, and spins are counted in pauses of some 20 ns. */
    __asm__ volatile("isb" ::: "memory");
#endif
}
