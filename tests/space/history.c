/* The check is Wing and Gong's: try each order that keeps to real time against a plain array. */
#include "space/history.h"

#include <stdio.h>

static void perform_alone(history *self, step planned)
{
    struct script *script = &self->scripts[ACTORS];
    CHECK(script->count < MAX_STEPS);
    script->steps[script->count] = planned;
    history_perform(self, &script->steps[script->count++], NULL);
}

static step plan(history *self, enum verb verb, int heads, uint64_t *random)
{
    step planned = {verb, .head = (int)scenario_random(random, heads),
                    .key = (int)scenario_random(random, KEYS), .serial = NOTHING};
    if (verb == WRITE) {
        planned.serial = self->serials++;
        return planned;
    }
    planned.waits = !scenario_random(random, 3);
    planned.head = scenario_random(random, 5) ? planned.head : WILDCARD;
    planned.key = scenario_random(random, 2) ? planned.key : WILDCARD;
    return planned;
}

void history_begin(history *self, ramie_space *space, int most_tuples, uint64_t *random)
{
    static const enum verb verbs[] = {WRITE, WRITE, WRITE, TAKE, TAKE, TAKE, READ};
    int heads = 1 << scenario_random(random, 3);
    self->space = space;
    self->serials = 0;
    self->scripts[ACTORS].count = 0;
    for (uint64_t left = scenario_random(random, 2) * scenario_random(random, most_tuples + 1);
         left; left--) {
        step planned = plan(self, WRITE, heads, random);
        /* A long run of one key makes searches for the others build an index. */
        planned.key = left > 4 ? 0 : planned.key;
        perform_alone(self, planned);
    }
    for (int actor = 0; actor < ACTORS; actor++) {
        self->scripts[actor].count = STEPS_EACH;
        for (int i = 0; i < STEPS_EACH; i++)
            self->scripts[actor].steps[i] =
                plan(self, verbs[scenario_random(random, 7)], heads, random);
    }
}

ramie_fields history_pattern(const step *planned, ramie_value fields[3], int64_t *serial)
{
    fields[0] = planned->head == WILDCARD ? RAMIE_ANY : ramie_integer(planned->head);
    fields[1] = planned->key == WILDCARD ? RAMIE_ANY : ramie_integer(planned->key);
    fields[2] = planned->verb == WRITE ? ramie_integer(*serial) : ramie_into_integer(serial);
    return ramie_list(fields, 3);
}

void history_perform(history *self, step *planned, history_await *await)
{
    ramie_value values[3];
    ramie_fields fields = history_pattern(planned, values, &planned->serial);
    ramie_time deadline = planned->waits ? ramie_after(20 * RAMIE_MICROSECOND) : RAMIE_NOWAIT;
    int result;
    planned->began = self->clock++;
    if (planned->verb == WRITE)
        result = ramie_space_write(self->space, fields, deadline);
    else if (planned->waits && await)
        result = await(self->space, planned, &planned->serial);
    else
        result = (planned->verb == TAKE ? ramie_space_take : ramie_space_read)(self->space, fields,
                                                                               deadline);
    planned->ended = self->clock++;
    CHECK_EQ(result, planned->serial == NOTHING ? -ETIMEDOUT : 0);
}

void history_end(history *self)
{
    const struct script *script = &self->scripts[ACTORS];
    for (int head = 0; head < HEADS; head += script->steps[script->count - 1].serial == NOTHING)
        perform_alone(self, (step){TAKE, .head = head, .key = WILDCARD, .serial = NOTHING});
}

static bool matches(const step *search, const step *write)
{
    return (search->head == WILDCARD || search->head == write->head) &&
           (search->key == WILDCARD || search->key == write->key);
}

typedef struct state {
    int done[ACTORS + 1];
    const step *stored[MAX_STEPS / 2]; /* their writes, oldest first */
    int count;
} state;

/* Applies a step, unless the promises forbid its outcome here. */
static bool apply(state *now, const step *next)
{
    if (next->verb == WRITE) {
        now->stored[now->count++] = next;
        return true;
    }
    /* A miss with a wildcard first is checked on its own. */
    if (next->serial == NOTHING && (next->waits || next->head == WILDCARD))
        return true;
    bool must_be_oldest = next->head != WILDCARD && !(next->waits && next->verb == READ);
    for (int i = 0; i < now->count; i++) {
        if (!matches(next, now->stored[i]))
            continue;
        if (now->stored[i]->serial == next->serial) {
            if (next->verb == TAKE)
                memmove(&now->stored[i], &now->stored[i + 1], (--now->count - i) * sizeof(step *));
            return true;
        }
        if (must_be_oldest)
            return false;
    }
    return next->serial == NOTHING;
}

static const step *next_of(const history *self, const state *now, int actor)
{
    const struct script *script = &self->scripts[actor];
    return now->done[actor] < script->count ? &script->steps[now->done[actor]] : NULL;
}

static bool can_finish(const history *self, const state *now)
{
    int64_t first_end = INT64_MAX;
    for (int actor = 0; actor <= ACTORS; actor++) {
        const step *next = next_of(self, now, actor);
        first_end = next && next->ended < first_end ? next->ended : first_end;
    }
    for (int actor = 0; actor <= ACTORS; actor++) {
        const step *next = next_of(self, now, actor);
        if (!next || next->began > first_end)
            continue;
        state after = *now;
        after.done[actor]++;
        if (apply(&after, next) && can_finish(self, &after))
            return true;
    }
    return first_end == INT64_MAX;
}

#define EACH_STEP(self, each)                                                                      \
    for (const struct script *each##_script = (self)->scripts;                                     \
         each##_script <= (self)->scripts + ACTORS; each##_script++)                               \
        for (const step *(each) = each##_script->steps;                                            \
             (each) < each##_script->steps + each##_script->count; (each)++)

/* Whether a tuple that `miss` matches was there throughout it. */
static bool overlooked(const history *self, const step *miss)
{
    EACH_STEP (self, take) {
        if (take->verb != TAKE || take->began < miss->ended)
            continue;
        EACH_STEP (self, write) {
            if (write->verb == WRITE && write->serial == take->serial &&
                write->ended < miss->began && matches(miss, write))
                return true;
        }
    }
    return false;
}

bool history_is_linearizable(const history *self)
{
    EACH_STEP (self, each) {
        if (each->serial == NOTHING && (each->waits || each->head == WILDCARD) &&
            overlooked(self, each))
            return false;
    }
    return can_finish(self, &(state){.count = 0});
}

void history_check(const history *self)
{
    if (history_is_linearizable(self))
        return;
    EACH_STEP (self, each) {
        fprintf(stderr, "actor %d, from %lld to %lld: %s%s (%d, %d): %lld\n",
                (int)(each_script - self->scripts), (long long)each->began, (long long)each->ended,
                (const char *[]){"write", "take", "read"}[each->verb],
                each->waits ? ", waiting" : "", each->head, each->key, (long long)each->serial);
    }
    scenario_fail(__FILE__, __LINE__, "no order explains this history");
}
