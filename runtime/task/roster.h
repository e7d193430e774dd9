/* A waker for each member of a large group of futures, so that a wake costs one poll and not one a
 * member. */
#pragma once

#include <ramie/future.h>

typedef struct ramie_roster ramie_roster;

/* Every member starts as woken. Returns NULL when memory runs out. */
ramie_roster *ramie_roster_new(size_t count);

/* Begins a poll of the group: from now on a member's wake wakes `waker`. */
void ramie_roster_listen(ramie_roster *roster, ramie_waker *waker);

/* Returns the waker of a member that is due a poll, and stores its index; or NULL if there is no
 * other for now. A caller that stops before that must wake the group itself. */
ramie_waker *ramie_roster_next(ramie_roster *roster, size_t *index);

/* Clones of the members' wakers stay valid. */
void ramie_roster_free(ramie_roster *roster);
