/* Random calls must have the same results on a store as on a space in this process. */
#include "store/connect.h"

enum {
    MAX_LEASES = 16,
    LENGTH = 3
};

static uint64_t state;

static bool is_odd(const ramie_value *value, void *)
{
    return value->kind == RAMIE_KIND_INTEGER && value->as.integer % 2;
}

static ramie_value random_value(void)
{
    static const ramie_value nested[] = {{RAMIE_KIND_INTEGER, 0, 0, {1}}};
    int64_t number = (int64_t)scenario_random(&state, 3);
    switch (scenario_random(&state, 6)) {
    case 0:
        return ramie_double((double)number / 2);
    case 1:
        return number ? ramie_string("a") : ramie_symbol("a");
    case 2:
        return number ? ramie_list(nested, 1) : ramie_nil();
    default:
        return ramie_integer(number);
    }
}

static ramie_value random_pattern(void)
{
    static const ramie_predicate odd = {is_odd, NULL};
    static const ramie_value bounds[] = {{RAMIE_KIND_INTEGER, 0, 0, {}},
                                         {RAMIE_KIND_INTEGER, 0, 0, {1}}};
    switch (scenario_random(&state, 8)) {
    case 0:
        return ramie_where(&odd);
    case 1:
        return ramie_range(bounds, false);
    case 2:
        return ramie_any(RAMIE_KIND_INTEGER);
    case 3:
    case 4:
        return random_value();
    default:
        return RAMIE_ANY;
    }
}

/* A list with one of a few heads, or a map with its keys in either order. */
static ramie_fields random_fields(ramie_value items[LENGTH + 1], ramie_value (*field)(void))
{
    static const char *const heads[] = {"x", "y", "z"};
    uint64_t choice = scenario_random(&state, 5);
    for (int i = 0; i <= LENGTH; i++)
        items[i] = field();
    items[0] = ramie_string(heads[choice % 3]);
    if (choice < 3)
        return ramie_list(items, LENGTH - scenario_random(&state, 2));
    items[2] = ramie_string(choice == 3 ? "y" : "x");
    return ramie_map(items, 2);
}

typedef struct side {
    ramie_space *space;
    ramie_lease leases[MAX_LEASES];
    ramie_id ids[MAX_LEASES];
    int64_t result, serial;
} side;

/* Each tuple has its step as its attachment, which tells equal ones apart. */
static void note_tuple(side *self, ramie_tuple *tuple)
{
    if (tuple && ramie_tuple_attachment(tuple).size)
        memcpy(&self->serial, ramie_tuple_attachment(tuple).as.text, sizeof self->serial);
    ramie_tuple_free(tuple);
}

static void act(side *self, int64_t step, uint64_t action, size_t place, ramie_fields tuple,
                ramie_fields pattern)
{
    ramie_space *space = self->space;
    ramie_lease *lease = &self->leases[place];
    ramie_write_options options = {LONG * (step % 2), &self->ids[place], &step, sizeof step};
    ramie_tuple *found = NULL;
    if (action < 5)
        self->result = ramie_space_write_with(space, tuple, &options, SOON);
    else if (action < 7)
        self->result = ramie_space_take_tuple(space, pattern, &found, RAMIE_NOWAIT);
    else if (action < 9)
        self->result = ramie_space_lease_tuple(space, pattern, LONG, lease, &found, RAMIE_NOWAIT);
    else if (action == 9)
        self->result = ramie_space_read_tuple(space, pattern, &found, RAMIE_NOWAIT);
    else if (action == 10)
        self->result = ramie_space_count(space, pattern);
    else if (action == 11)
        self->result = ramie_space_count(space, RAMIE_TUPLE(RAMIE_ANY, pattern.as.items[1]));
    else if (action == 12 && lease->id)
        self->result = ramie_space_acknowledge_with(space, lease->id, tuple);
    else if (action == 13 && lease->id)
        self->result = (step % 2 ? ramie_space_release : ramie_space_unlease)(space, lease->id);
    else if (action == 14 && self->ids[place])
        self->result = ramie_space_cancel(space, self->ids[place]);
    note_tuple(self, found);
}

SCENARIO(a_store_answers_as_a_local_space_does)
{
    side local = {}, remote = {.space = connect_to("model")};
    CHECK_OK(ramie_space_new(&local.space));
    state = scenario_seed(0);
    for (int64_t step = 1; step <= scenario_size(2000); step++) {
        ramie_value values[LENGTH + 1], wildcards[LENGTH + 1];
        ramie_fields tuple = random_fields(values, random_value);
        ramie_fields pattern = random_fields(wildcards, random_pattern);
        uint64_t action = scenario_random(&state, 15);
        size_t place = scenario_random(&state, MAX_LEASES);
        act(&local, step, action, place, tuple, pattern);
        act(&remote, step, action, place, tuple, pattern);
        CHECK_EQ(remote.result, local.result);
        CHECK_EQ(remote.serial, local.serial);
        CHECK_EQ(remote.leases[place].attempt, local.leases[place].attempt);
    }
    CHECK_EQ(ramie_space_count(remote.space, RAMIE_ANY), ramie_space_count(local.space, RAMIE_ANY));
    ramie_space_free(local.space);
    ramie_space_free(remote.space);
}
