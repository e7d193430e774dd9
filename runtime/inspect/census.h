/* Finding every fiber and waiting thread, while they go on running. */
#pragma once

#include "inspect/unwind.h"
#include "sched/fiber.h"

typedef enum ramie_state {
    RAMIE_STATE_RUNNING,
    RAMIE_STATE_WAITING,
    RAMIE_STATE_READY,
    RAMIE_STATE_UNSTARTED,
} ramie_state;

/* One fiber or thread at one moment. Its strings and frames are from malloc(). */
typedef struct ramie_sighting {
    const ramie_fiber *address;
    ramie_state state;
    char *title;
    /* While waiting. */
    char *awaited;
    ramie_time since;
    uintptr_t ticket;
    const ramie_fiber *blocker; /* the only one who can end the wait, if that is known */
    uintptr_t *frames;
    size_t depth;
} ramie_sighting;

typedef struct ramie_census {
    ramie_sighting *all; /* by address */
    size_t count, room;
    bool out_of_memory;
} ramie_census;

/* `unwinder` may be NULL. Returns 0 or an error; free it after either. */
int ramie_census_take(ramie_census *census, ramie_unwinder *unwinder);
void ramie_census_free(ramie_census *census);

/* Returns NULL if it was not seen. */
ramie_sighting *ramie_census_find(const ramie_census *census, const ramie_fiber *address);

/* Whether it is still in the very wait in which it was seen. */
bool ramie_sighting_holds(const ramie_sighting *sighting);
