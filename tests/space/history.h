/* Random operations on tuples (head, key, serial), their record, and the check that it could have
 * come from doing them one at a time. */
#pragma once

#include "support/scenario.h"

enum {
    ACTORS = 3,
    STEPS_EACH = 4,
    MAX_STEPS = 192,
    HEADS = 4,
    KEYS = 3,
    WILDCARD = -1,
    NOTHING = -1
};

typedef struct step {
    enum verb {
        WRITE,
        TAKE,
        READ
    } verb;
    bool waits;     /* and gives up after a while */
    int head, key;  /* either may be WILDCARD, except in a write */
    int64_t serial; /* written or found, or NOTHING */
    int64_t began, ended;
} step;

/* The last script is that of whoever fills the space before the actors, and drains it after. */
typedef struct history {
    ramie_space *space;
    struct script {
        step steps[MAX_STEPS];
        int count;
    } scripts[ACTORS + 1];
    _Atomic int64_t clock;
    int64_t serials;
} history;

/* Plans the actors' steps, and writes up to `most_tuples` to the space, which is empty. */
void history_begin(history *self, ramie_space *space, int most_tuples, uint64_t *random);

ramie_fields history_pattern(const step *planned, ramie_value fields[3], int64_t *serial);

/* Performs a step and records it. If the step waits, `await` does that in place of the space's own
 * call, unless it is NULL. */
typedef int history_await(ramie_space *space, const step *planned, int64_t *serial);
void history_perform(history *self, step *planned, history_await *await);

/* Drains the space, and records that too. */
void history_end(history *self);

bool history_is_linearizable(const history *self);
void history_check(const history *self);
