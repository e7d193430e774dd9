/* Random operations, one at a time, against a plain array that is scanned. */
#include "support/scenario.h"

enum {
    MOST = 1500,
    FIELDS = 3 /* and then a serial number */
};

typedef struct item {
    int fields[FIELDS];
    bool is_map;
    int64_t serial;
    ramie_id id, lease;
    uint32_t attempts;
    bool cancelled;
} item;

/* Each field matches from `low` to `high`. */
typedef struct filter {
    int low[FIELDS], high[FIELDS];
    bool is_map;
} filter;

static ramie_space *space;
static item items[MOST];
static int count, spreads[FIELDS];
static int64_t serials;
static uint64_t random_state;

static int below(int bound)
{
    return (int)scenario_random(&random_state, bound);
}

static ramie_value some_form_of(int number)
{
    return below(4) ? ramie_integer(number) : ramie_double(number);
}

/* A map has the same fields, in a rotation of their order. */
static ramie_fields assemble(const ramie_value *fields, bool is_map, ramie_value *pairs)
{
    static const char *const keys[] = {"kind", "a", "z", "serial"};
    for (int i = 0, at = below(4); i <= FIELDS; i++, at = (at + 1) % 4) {
        pairs[2 * i] = ramie_string(keys[at]);
        pairs[2 * i + 1] = fields[at];
    }
    return is_map ? ramie_map(pairs, FIELDS + 1) : ramie_list(fields, FIELDS + 1);
}

static void write_one(void)
{
    item *added = &items[count++];
    *added = (item){.is_map = !below(8), .serial = serials++};
    ramie_value fields[FIELDS + 1] = {[FIELDS] = ramie_integer(added->serial)}, pairs[8];
    for (int i = 0; i < FIELDS; i++)
        fields[i] = some_form_of(added->fields[i] = below(spreads[i]));
    ramie_write_options options = {.id = below(8) ? NULL : &added->id};
    CHECK_OK(ramie_space_write_with(space, assemble(fields, added->is_map, pairs), &options, 0));
}

static void drop(item *gone)
{
    memmove(gone, gone + 1, (&items[--count] - gone) * sizeof *gone);
}

static bool passes(const item *candidate, const filter *wanted)
{
    bool within = !candidate->lease && candidate->is_map == wanted->is_map;
    for (int i = 0; i < FIELDS; i++)
        within &= wanted->low[i] <= candidate->fields[i] && candidate->fields[i] <= wanted->high[i];
    return within;
}

/* Checks that `serial` passes, and that no older tuple of its lane does. */
static item *expect_oldest(int64_t serial, const filter *wanted)
{
    item *found = items;
    while (found < items + count && found->serial != serial)
        found++;
    CHECK(found < items + count && passes(found, wanted));
    for (item *older = items; older < found; older++)
        CHECK(!passes(older, wanted) || (!found->is_map && older->fields[0] != found->fields[0]));
    return found;
}

static void expect_all(ramie_fields pattern, const filter *wanted, int64_t matches)
{
    ramie_tuple **tuples;
    CHECK_EQ(ramie_space_read_all(space, pattern, &tuples), matches);
    int64_t sum = 0;
    for (int64_t i = 0; i < matches; i++)
        sum +=
            (wanted->is_map ? ramie_map_find(ramie_tuple_fields(tuples[i]), ramie_string("serial"))
                            : ramie_tuple_field(tuples[i], FIELDS))
                ->as.integer;
    for (int i = 0; i < count; i++)
        sum -= passes(&items[i], wanted) ? items[i].serial : 0;
    CHECK_EQ(sum, 0);
    ramie_tuples_free(tuples, matches);
}

static void search(void)
{
    int64_t serial = -1, matches = 0;
    const item *example = count && below(8) ? &items[below(count)] : NULL;
    filter wanted = {.is_map = example && example->is_map};
    ramie_value fields[FIELDS + 1] = {[FIELDS] = ramie_into_integer(&serial)}, bounds[FIELDS][2];
    for (int i = 0; i < FIELDS; i++) {
        int number = example ? example->fields[i] : below(spreads[i]), form = below(8);
        wanted.low[i] = form < 3 ? 0 : number;
        wanted.high[i] = form < 3 ? INT32_MAX : number + (form == 3);
        bounds[i][0] = some_form_of(number);
        bounds[i][1] = some_form_of(number + 2);
        fields[i] = form < 3 ? RAMIE_ANY : form == 3 ? ramie_range(bounds[i], true) : bounds[i][0];
    }
    ramie_value pairs[8];
    ramie_fields pattern = assemble(fields, wanted.is_map, pairs);
    for (int i = 0; i < count; i++)
        matches += passes(&items[i], &wanted);
    int verb = below(32), missing = matches ? 0 : -ETIMEDOUT;
    ramie_lease lease;
    if (verb == 0)
        CHECK_EQ(ramie_space_count(space, pattern), matches);
    else if (verb == 1)
        expect_all(pattern, &wanted, matches);
    else if (verb < 6)
        CHECK_EQ(ramie_space_read(space, pattern, RAMIE_NOWAIT), missing);
    else if (verb < 16)
        CHECK_EQ(ramie_space_lease(space, pattern, 600 * RAMIE_SECOND, &lease, 0), missing);
    else
        CHECK_EQ(ramie_space_take(space, pattern, RAMIE_NOWAIT), missing);
    item *found = matches && verb > 1 ? expect_oldest(serial, &wanted) : NULL;
    if (found && verb >= 16) {
        drop(found);
    } else if (found && verb >= 6) {
        CHECK_EQ(lease.attempt, found->attempts + 1);
        found->lease = lease.id;
    }
}

static void settle_or_cancel(item *chosen)
{
    int how = below(4);
    if (chosen->id && !how) {
        CHECK_EQ(ramie_space_cancel(space, chosen->id), chosen->cancelled ? -ESTALE : 0);
        chosen->cancelled = true;
    } else if (chosen->lease) {
        CHECK_OK((how < 2    ? ramie_space_acknowledge
                  : how == 2 ? ramie_space_release
                             : ramie_space_unlease)(space, chosen->lease));
        chosen->cancelled |= how < 2;
        chosen->attempts += how == 2;
        chosen->lease = 0;
    }
    if (chosen->cancelled && !chosen->lease)
        drop(chosen);
}

SCENARIO(the_space_agrees_with_a_scanned_array)
{
    static const int choices[] = {1, 2, 5, 40, 3000};
    random_state = scenario_seed(1);
    CHECK_OK(ramie_space_new(&space));
    for (long phase = scenario_size(20); phase; phase--) {
        int target = below(2) ? below(MOST) : below(50);
        for (int i = 0; i < FIELDS; i++)
            spreads[i] = choices[below(5)];
        for (int i = 0; i < 3000; i++) {
            if (count < MOST && below(10) < (count < target ? 6 : 1))
                write_one();
            else if (count && !below(3))
                settle_or_cancel(&items[below(count)]);
            else
                search();
        }
    }
    ramie_tuple **tuples;
    CHECK_EQ(ramie_space_dump(space, &tuples), count);
    ramie_tuples_free(tuples, count);
    ramie_space_free(space);
}
