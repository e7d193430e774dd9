/* `used` and `closed` are sequentially consistent: a writer files itself and then looks at them,
 * and whoever changes them then looks at the line. */
#include "space/room.h"

#include "space/filing.h"

enum {
    UNIT = 16
};

/* No memory reaches a limit as high as this. */
#define UNREACHABLE ((uint64_t)1 << 56)

typedef struct applicant {
    ramie_filing filing;
    uint64_t cost;
} applicant;

/* With one to spare. */
static unsigned bits_for(uint64_t limit)
{
    return limit ? 65 - (unsigned)__builtin_clzll(limit) : 0;
}

int ramie_room_init(ramie_room *room, const ramie_space_options *options, bool *capped)
{
    uint64_t bytes = options->max_bytes < UNREACHABLE ? options->max_bytes : 0;
    uint64_t most_tuples = (bytes ? bytes : UNREACHABLE) / sizeof(ramie_tuple);
    room->max_tuples = options->max_tuples <= most_tuples ? options->max_tuples : 0;
    room->max_units = bytes && bytes < UNIT ? 1 : bytes / UNIT;
    room->shift = bits_for(room->max_tuples);
    if (room->shift + bits_for(room->max_units) > 64)
        return -EINVAL;
    if (room->max_tuples)
        room->shift += (64 - room->shift - bits_for(room->max_units)) / 3;
    *capped = room->max_tuples || room->max_units;
    return !*capped || ramie_log_init(&room->line) ? 0 : -ENOMEM;
}

static uint64_t units_of(const ramie_room *room, const ramie_tuple *tuple)
{
    return room->max_units ? (ramie_tuple_weight(tuple) + UNIT - 1) / UNIT : 0;
}

uint64_t ramie_room_cost(const ramie_room *room, const ramie_tuple *tuple)
{
    return units_of(room, tuple) << room->shift | (room->max_tuples != 0);
}

static bool try_reserve(ramie_room *room, uint64_t cost)
{
    for (uint64_t used = ramie_load(&room->used, seq_cst);;) {
        uint64_t total = used + cost, units = total >> room->shift;
        if (total < used || units > room->max_units ||
            total - (units << room->shift) > room->max_tuples)
            return false;
        if (ramie_cas(&room->used, &used, total, seq_cst))
            return true;
        ramie_note_collision();
    }
}

/* Reserves for those in the line while there is room. Returns whether any is left there. */
static bool serve_line(ramie_room *room)
{
    ramie_place place;
    for (ramie_filing *first; (first = ramie_line_first(&room->line, &place));) {
        uint64_t cost = ((applicant *)first)->cost;
        if (!try_reserve(room, cost))
            return true;
        if (!ramie_line_complete(first, place, 0))
            ramie_fetch_sub(&room->used, cost, seq_cst);
    }
    return false;
}

void ramie_room_force(ramie_room *room, uint64_t cost)
{
    ramie_fetch_add(&room->used, cost, seq_cst);
}

void ramie_room_give(ramie_room *room, uint64_t cost)
{
    ramie_fetch_sub(&room->used, cost, seq_cst);
    serve_line(room);
}

void ramie_room_close(ramie_room *room)
{
    ramie_store(&room->closed, true, seq_cst);
    ramie_line_complete_all(&room->line, -EPIPE);
}

static int attempt(ramie_case *c)
{
    ramie_room *room = c->object;
    if (ramie_load(&room->closed, seq_cst))
        return -EPIPE;
    ramie_participant *self = ramie_epoch_enter();
    bool reserved = !serve_line(room) && try_reserve(room, *(uint64_t *)c->data);
    ramie_epoch_leave(self);
    return reserved ? 0 : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    ramie_room *room = c->object;
    ramie_participant *self = ramie_epoch_enter();
    bool filed = ramie_line_join(&room->line, c, c->data, sizeof(uint64_t));
    if (ramie_load(&room->closed, seq_cst))
        ramie_room_close(room);
    serve_line(room);
    ramie_epoch_leave(self);
    return filed ? 0 : -ENOMEM;
}

static void disarm(ramie_case *c)
{
    ramie_participant *self = ramie_epoch_enter();
    ramie_line_disarm(c);
    serve_line(c->object); /* it may have held up smaller ones */
    ramie_epoch_leave(self);
}

int ramie_room_reserve(ramie_room *room, const ramie_tuple *tuple, ramie_time deadline)
{
    static const ramie_case_kind kind = {.name = "tuple write",
                                         .attempt = attempt,
                                         .arm = arm,
                                         .disarm = disarm,
                                         .collect = ramie_line_collect};
    if (units_of(room, tuple) > room->max_units)
        return -E2BIG;
    uint64_t cost = ramie_room_cost(room, tuple);
    ramie_case c = {.kind = &kind, .object = room, .data = &cost};
    return ramie_wait_case(&c, deadline, RAMIE_WAIT_CANCELLABLE);
}
