#include "sched/ring.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum {
    STEPS = 20000
};

Test(ring, keeps_order_at_both_ends_through_growth_and_wrap_around)
{
    static ramie_job jobs[STEPS], *model[2 * STEPS];
    size_t head = STEPS, tail = STEPS;
    ramie_ring ring = {.head = UINT32_MAX - 50, .tail = UINT32_MAX - 50};
    ramie_first_slots first;
    ramie_ring_reset(&ring, first);
    srand48(1);
    for (ramie_job *job = jobs; job < jobs + STEPS; job++) {
        long choice = head == tail ? 0 : lrand48() % 5;
        cr_assert(ramie_ring_reserve(&ring, 1));
        if (choice < 2)
            ramie_ring_push_newest(&ring, model[tail++] = job);
        else if (choice == 2)
            ramie_ring_push_oldest(&ring, model[--head] = job);
        else if (choice == 3)
            cr_assert_eq(ramie_ring_pop_newest(&ring), model[--tail]);
        else
            cr_assert_eq(ramie_ring_pop_oldest(&ring), model[head++]);
        cr_assert_eq(ramie_ring_length(&ring), tail - head);
    }
    cr_assert_gt(ring.capacity, 1024);
    while (head < tail)
        cr_assert_eq(ramie_ring_pop_oldest(&ring), model[head++]);
    ramie_ring_reset(&ring, first);
}
