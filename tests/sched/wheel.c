#include "sched/wheel.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum {
    ENTRIES = 300
};

static ramie_wheel wheel;
static ramie_wheel_entry entries[ENTRIES];

static ramie_time earliest_filed(void)
{
    ramie_time earliest = RAMIE_FOREVER;
    for (size_t i = 0; i < ENTRIES; i++)
        if (entries[i].link && entries[i].deadline < earliest)
            earliest = entries[i].deadline;
    return earliest;
}

/* Of any magnitude up to about a day. */
static int64_t random_span(void)
{
    return (((int64_t)lrand48() << 31) | lrand48()) % ((int64_t)1 << lrand48() % 47);
}

Test(wheel, pops_exactly_what_is_due_in_order)
{
    srand48(1);
    ramie_time now = 1;
    unsigned popped = 0;
    for (int step = 0; step < 30000; step++) {
        ramie_wheel_entry *entry = &entries[lrand48() % ENTRIES];
        if (entry->link) {
            ramie_wheel_remove(&wheel, entry);
        } else {
            entry->deadline = now + random_span();
            ramie_wheel_insert(&wheel, entry);
        }
        if (step % 16)
            continue;
        now += random_span() / 1024;
        for (ramie_time due; (due = earliest_filed()) <= now; popped++) {
            cr_assert_leq(ramie_wheel_earliest(&wheel), due);
            entry = ramie_wheel_pop(&wheel, now);
            cr_assert(entry && entry->deadline == due && !entry->link);
        }
        cr_assert_null(ramie_wheel_pop(&wheel, now));
        cr_assert_gt(ramie_wheel_earliest(&wheel), now);
    }
    cr_assert_gt(popped, 1000);
}

Test(wheel, takes_deadlines_in_the_past_and_at_the_end_of_time)
{
    ramie_wheel_entry first = {.deadline = 5000}, past = {.deadline = -7};
    ramie_wheel_entry last = {.deadline = RAMIE_FOREVER - 1};
    ramie_wheel_insert(&wheel, &last);
    ramie_wheel_insert(&wheel, &first);
    cr_assert_eq(ramie_wheel_pop(&wheel, 6000), &first);
    ramie_wheel_insert(&wheel, &past);
    cr_assert_eq(ramie_wheel_pop(&wheel, 6000), &past);
    cr_assert_null(ramie_wheel_pop(&wheel, RAMIE_FOREVER - 2));
    cr_assert_eq(ramie_wheel_pop(&wheel, RAMIE_FOREVER - 1), &last);
    cr_assert_eq(ramie_wheel_earliest(&wheel), RAMIE_FOREVER);
}
