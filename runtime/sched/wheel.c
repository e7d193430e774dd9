/* An entry lies at the level of the highest six-bit digit in which its deadline differs from
 * `elapsed`, in the slot of that digit. So lower levels, and lower slots, are due sooner. Popping
 * moves `elapsed` to the first slot's earliest deadline and files that slot's entries again, lower
 * down. Most timers are stopped long before that, and are never moved. */
#include "sched/wheel.h"

enum {
    DIGIT_BITS = 6
};

void ramie_wheel_insert(ramie_wheel *wheel, ramie_wheel_entry *entry)
{
    ramie_time due = entry->deadline > wheel->elapsed ? entry->deadline : wheel->elapsed;
    unsigned level = (63U - (unsigned)__builtin_clzll((due ^ wheel->elapsed) | 1)) / DIGIT_BITS;
    unsigned digit = (unsigned)(due >> level * DIGIT_BITS) % RAMIE_WHEEL_SLOTS;
    entry->slot = level * RAMIE_WHEEL_SLOTS + digit;

    struct ramie_wheel_slot *slot = &wheel->slots[entry->slot];
    entry->link = &slot->first;
    entry->next = slot->first;
    slot->first = entry;
    if (entry->next) {
        entry->next->link = &entry->next;
        if (due < slot->earliest)
            slot->earliest = due;
    } else {
        slot->earliest = due;
        wheel->occupied[level] |= UINT64_C(1) << digit;
        wheel->levels |= UINT64_C(1) << level;
    }
}

static void mark_empty(ramie_wheel *wheel, unsigned slot)
{
    unsigned level = slot / RAMIE_WHEEL_SLOTS;
    wheel->occupied[level] &= ~(UINT64_C(1) << slot % RAMIE_WHEEL_SLOTS);
    if (!wheel->occupied[level])
        wheel->levels &= ~(UINT64_C(1) << level);
}

void ramie_wheel_remove(ramie_wheel *wheel, ramie_wheel_entry *entry)
{
    *entry->link = entry->next;
    if (entry->next)
        entry->next->link = entry->link;
    else if (!wheel->slots[entry->slot].first)
        mark_empty(wheel, entry->slot);
    entry->link = NULL;
}

static unsigned first_slot(const ramie_wheel *wheel)
{
    unsigned level = (unsigned)__builtin_ctzll(wheel->levels);
    return level * RAMIE_WHEEL_SLOTS + (unsigned)__builtin_ctzll(wheel->occupied[level]);
}

ramie_time ramie_wheel_earliest(const ramie_wheel *wheel)
{
    return wheel->levels ? wheel->slots[first_slot(wheel)].earliest : RAMIE_FOREVER;
}

ramie_wheel_entry *ramie_wheel_pop(ramie_wheel *wheel, ramie_time now)
{
    while (wheel->levels) {
        unsigned index = first_slot(wheel);
        struct ramie_wheel_slot *slot = &wheel->slots[index];
        if (slot->earliest > now)
            break;
        wheel->elapsed = slot->earliest;
        ramie_wheel_entry *entry = slot->first;
        if (index < RAMIE_WHEEL_SLOTS) {
            ramie_wheel_remove(wheel, entry);
            return entry;
        }
        slot->first = NULL;
        mark_empty(wheel, index);
        for (ramie_wheel_entry *next; entry; entry = next) {
            next = entry->next;
            ramie_wheel_insert(wheel, entry);
        }
    }
    return NULL;
}
