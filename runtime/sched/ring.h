/* A growable double-ended queue of jobs. Its worker's gate protects it; the ends are atomic only so
 * that others can glance at its length.  */
#pragma once

#include "sched/job.h"

typedef struct ramie_ring {
    _Atomic uint32_t head; /* the oldest */
    _Atomic uint32_t tail; /* one past the newest */
    uint32_t capacity;     /* a power of two */
    ramie_job **slots;
} ramie_ring;

/* A ring starts on slots of its owner's, so an empty one has room even when memory has run out. */
enum {
    RAMIE_RING_FIRST_CAPACITY = 256
};
typedef ramie_job *ramie_first_slots[RAMIE_RING_FIRST_CAPACITY];

RAMIE_INLINE uint32_t ramie_ring_length(ramie_ring *ring)
{
    return ramie_load(&ring->tail, relaxed) - ramie_load(&ring->head, relaxed);
}

RAMIE_INLINE bool ramie_ring_full(ramie_ring *ring)
{
    return ramie_ring_length(ring) == ring->capacity;
}

/* Whether `job` is the newest. Guests write no slot, so its owner may glance from outside the gate.
 */
RAMIE_INLINE bool ramie_ring_ends_with(ramie_ring *ring, const ramie_job *job)
{
    uint32_t tail = ramie_load(&ring->tail, relaxed);
    return tail != ramie_load(&ring->head, relaxed) &&
           ring->slots[(tail - 1) & (ring->capacity - 1)] == job;
}

/* Makes room for `more` jobs. False when memory runs out. */
bool ramie_ring_reserve(ramie_ring *ring, uint32_t more);

/* Puts a zeroed or empty ring on its first slots, and frees any that it has grown. */
void ramie_ring_reset(ramie_ring *ring, ramie_first_slots slots);

/* Pushes a newest job, unless the ring is full. */
RAMIE_INLINE bool ramie_ring_try_push(ramie_ring *ring, ramie_job *job)
{
    uint32_t tail = ramie_load(&ring->tail, relaxed), capacity = ring->capacity;
    if (ramie_unlikely(tail - ramie_load(&ring->head, relaxed) == capacity))
        return false;
    ring->slots[tail & (capacity - 1)] = job;
    ramie_store(&ring->tail, tail + 1, relaxed);
    return true;
}

/* The other pushes need room, and the pops a job. */

RAMIE_INLINE void ramie_ring_push_newest(ramie_ring *ring, ramie_job *job)
{
    uint32_t tail = ramie_load(&ring->tail, relaxed);
    ring->slots[tail & (ring->capacity - 1)] = job;
    ramie_store(&ring->tail, tail + 1, relaxed);
}

RAMIE_INLINE void ramie_ring_push_oldest(ramie_ring *ring, ramie_job *job)
{
    uint32_t head = ramie_load(&ring->head, relaxed) - 1;
    ring->slots[head & (ring->capacity - 1)] = job;
    ramie_store(&ring->head, head, relaxed);
}

RAMIE_INLINE ramie_job *ramie_ring_pop_newest(ramie_ring *ring)
{
    uint32_t tail = ramie_load(&ring->tail, relaxed) - 1;
    ramie_store(&ring->tail, tail, relaxed);
    return ring->slots[tail & (ring->capacity - 1)];
}

RAMIE_INLINE ramie_job *ramie_ring_pop_oldest(ramie_ring *ring)
{
    uint32_t head = ramie_load(&ring->head, relaxed);
    ramie_store(&ring->head, head + 1, relaxed);
    return ring->slots[head & (ring->capacity - 1)];
}

/* Pops the oldest and pushes `job`. If the ring is empty it does
 * nothing and returns NULL. */
RAMIE_INLINE ramie_job *ramie_ring_rotate(ramie_ring *ring, ramie_job *job)
{
    uint32_t head = ramie_load(&ring->head, relaxed), tail = ramie_load(&ring->tail, relaxed);
    if (head == tail)
        return NULL;
    uint32_t mask = ring->capacity - 1;
    ramie_job **slots = ring->slots, *popped = slots[head & mask];
    slots[tail & mask] = job;

    ramie_store(&ring->head, head + 1, relaxed);
    ramie_store(&ring->tail, tail + 1, relaxed);
    return popped;
}
