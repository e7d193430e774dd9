#include "sched/ring.h"

#include "sys/memory.h"

static void move_to(ramie_ring *ring, ramie_job **slots, uint32_t capacity)
{
    uint32_t tail = ramie_load(&ring->tail, relaxed);
    for (uint32_t i = ramie_load(&ring->head, relaxed); i != tail; i++)
        slots[i & (capacity - 1)] = ring->slots[i & (ring->capacity - 1)];
    if (ring->capacity > RAMIE_RING_FIRST_CAPACITY)
        ramie_free_lines(ring->slots, ring->capacity * sizeof *ring->slots);
    ring->slots = slots;
    ring->capacity = capacity;
}

bool ramie_ring_reserve(ramie_ring *ring, uint32_t more)
{
    uint64_t needed = (uint64_t)ramie_ring_length(ring) + more;
    if (needed <= ring->capacity)
        return true;
    uint64_t capacity = ring->capacity;
    while (capacity < needed)
        capacity *= 2;
    ramie_job **slots = capacity <= UINT32_MAX ? ramie_alloc_lines(capacity * sizeof *slots) : NULL;
    if (slots)
        move_to(ring, slots, (uint32_t)capacity);
    return slots;
}

void ramie_ring_reset(ramie_ring *ring, ramie_first_slots slots)
{
    move_to(ring, slots, RAMIE_RING_FIRST_CAPACITY);
}
