#include "sched/ring.h"

#include "sys/memory.h"

enum {
    FIRST_CAPACITY = 256
};

bool ramie_ring_reserve(ramie_ring *ring, uint32_t more)
{
    uint64_t needed = (uint64_t)ramie_ring_length(ring) + more;
    if (needed <= ring->capacity)
        return true;
    uint64_t capacity = ring->capacity ? ring->capacity : FIRST_CAPACITY;
    while (capacity < needed)
        capacity *= 2;
    ramie_job **slots = capacity <= UINT32_MAX ? ramie_alloc_lines(capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    uint32_t tail = ramie_load(&ring->tail, relaxed);
    for (uint32_t i = ramie_load(&ring->head, relaxed); i != tail; i++)
        slots[i & (capacity - 1)] = ring->slots[i & (ring->capacity - 1)];
    ramie_ring_clear(ring);
    ring->slots = slots;
    ring->capacity = (uint32_t)capacity;
    return true;
}

void ramie_ring_clear(ramie_ring *ring)
{
    ramie_free_lines(ring->slots, ring->capacity * sizeof *ring->slots);
    ring->slots = NULL;
    ring->capacity = 0;
}
