/* A hierarchical timing wheel (Varghese and Lauck) that is exact to the nanosecond. */
#pragma once

#include "sys/base.h"

#include <ramie/time.h>

enum {
    RAMIE_WHEEL_LEVELS = 11,
    RAMIE_WHEEL_SLOTS = 64
};

typedef struct ramie_wheel_entry {
    struct ramie_wheel_entry *next;
    struct ramie_wheel_entry **link; /* what points to it; NULL once it is out of the wheel */
    ramie_time deadline;
    uint32_t slot;
} ramie_wheel_entry;

/* A zeroed one is empty. */
typedef struct ramie_wheel {
    ramie_time elapsed;
    uint64_t levels;                       /* a bit for each level that has entries */
    uint64_t occupied[RAMIE_WHEEL_LEVELS]; /* and one for each slot */
    struct ramie_wheel_slot {
        ramie_wheel_entry *first;
        ramie_time earliest; /* of all that it has held since it was last empty */
    } slots[RAMIE_WHEEL_LEVELS * RAMIE_WHEEL_SLOTS];
} ramie_wheel;

/* Both take constant time. */
void ramie_wheel_insert(ramie_wheel *wheel, ramie_wheel_entry *entry);
void ramie_wheel_remove(ramie_wheel *wheel, ramie_wheel_entry *entry);

/* Removes the earliest entry if it is due at `now`, else returns NULL. */
ramie_wheel_entry *ramie_wheel_pop(ramie_wheel *wheel, ramie_time now);

/* No entry is due before this; RAMIE_FOREVER if there is none. */
ramie_time ramie_wheel_earliest(const ramie_wheel *wheel);
