/* The public calls of every kind of space: each checks its arguments and goes to an operation. */
#include "space/tuple.h"

#include "sched/case.h"

#include <limits.h>

ramie_space *ramie_space_retain(ramie_space *space)
{
    ramie_fetch_add(&space->references, 1, relaxed);
    return space;
}

void ramie_space_unreference(ramie_space *space)
{
    /* Acquire and release: every holder's use comes before the destruction. */
    if (ramie_fetch_sub(&space->references, 1, acq_rel) == 1)
        space->operations->destroy(space);
}

void ramie_space_close(ramie_space *space)
{
    if (space)
        space->operations->close(space);
}

void ramie_space_free(ramie_space *space)
{
    ramie_space_close(space);
    if (space)
        ramie_space_unreference(space);
}

/* Checks `*fields` for a space that makes no ramie_tuple of them. If they share a buffer, they
 * become those of `*plain`, which the caller frees in any case. */
static int make_plain(ramie_fields *fields, ramie_tuple **plain)
{
    ramie_measure measure;
    *plain = NULL;
    int error = ramie_measure_fields(*fields, false, &measure);
    if (error || !measure.shares)
        return error;
    if (!(*plain = ramie_tuple_copy(*fields, &measure, NULL, 0)))
        return -ENOMEM;
    *fields = ramie_tuple_fields(*plain);
    return 0;
}

static int write_fields(ramie_space *space, ramie_fields fields, const ramie_write_options *options,
                        ramie_time deadline)
{
    if (options && options->attachment_size && !options->attachment)
        return -EINVAL;
    ramie_tuple *plain;
    int result = make_plain(&fields, &plain);
    if (!result)
        result = space->operations->write(space, fields, options, deadline);
    ramie_tuple_free(plain);
    return result;
}

RAMIE_INLINE int write_one(ramie_space *space, ramie_fields fields,
                           const ramie_write_options *options, ramie_time deadline)
{
    if (ramie_unlikely(!space))
        return -EINVAL;
    if (ramie_unlikely(!space->operations->write_tuple))
        return write_fields(space, fields, options, deadline);
    ramie_tuple *tuple;
    int error = ramie_tuple_make(&tuple, fields, options);
    return error ? error : space->operations->write_tuple(space, tuple, options, deadline);
}

int ramie_space_write(ramie_space *space, ramie_fields tuple, ramie_time deadline)
{
    return write_one(space, tuple, NULL, deadline);
}

int ramie_space_write_with(ramie_space *space, ramie_fields tuple,
                           const ramie_write_options *options, ramie_time deadline)
{
    return write_one(space, tuple, options, deadline);
}

int ramie_space_write_many(ramie_space *space, const ramie_fields *tuples, size_t count,
                           ramie_time deadline)
{
    if (!space || count > INT_MAX || (count && !tuples))
        return -EINVAL;
    bool shares = false;
    for (size_t i = 0; i < count; i++) {
        ramie_measure measure;
        int error = ramie_measure_fields(tuples[i], false, &measure);
        if (error)
            return error;
        shares |= measure.shares != 0;
    }
    if (count && !shares && space->operations->write_many)
        return space->operations->write_many(space, tuples, count, deadline);
    for (size_t written = 0; written < count; written++) {
        int error = ramie_space_write(space, tuples[written], deadline);
        if (error)
            return written ? (int)written : error;
    }
    return (int)count;
}

int ramie_space_cancel(ramie_space *space, ramie_id id)
{
    return space ? space->operations->cancel(space, id) : -EINVAL;
}

int ramie_space_renew(ramie_space *space, ramie_id id, int64_t duration)
{
    return space && duration > 0 ? space->operations->renew(space, id, duration) : -EINVAL;
}

RAMIE_INLINE int find(ramie_space *space, ramie_request *request, ramie_time deadline)
{
    int error = space ? ramie_pattern_prepare(&request->pattern, &request->whole) : -EINVAL;
    return ramie_unlikely(error) ? error : space->operations->find(space, request, deadline);
}

int ramie_space_take_tuple(ramie_space *space, ramie_fields pattern, ramie_tuple **tuple,
                           ramie_time deadline)
{
    ramie_request request = {.pattern = pattern, .intent = RAMIE_TO_TAKE, .tuple = tuple};
    return find(space, &request, deadline);
}

int ramie_space_read_tuple(ramie_space *space, ramie_fields pattern, ramie_tuple **tuple,
                           ramie_time deadline)
{
    ramie_request request = {.pattern = pattern, .intent = RAMIE_TO_READ, .tuple = tuple};
    return find(space, &request, deadline);
}

int ramie_space_lease_tuple(ramie_space *space, ramie_fields pattern, int64_t duration,
                            ramie_lease *lease, ramie_tuple **tuple, ramie_time deadline)
{
    ramie_request request = {.pattern = pattern,
                             .intent = RAMIE_TO_LEASE,
                             .tuple = tuple,
                             .duration = duration,
                             .lease = lease};
    return lease && duration > 0 ? find(space, &request, deadline) : -EINVAL;
}

int ramie_space_take(ramie_space *space, ramie_fields pattern, ramie_time deadline)
{
    return ramie_space_take_tuple(space, pattern, NULL, deadline);
}

int ramie_space_read(ramie_space *space, ramie_fields pattern, ramie_time deadline)
{
    return ramie_space_read_tuple(space, pattern, NULL, deadline);
}

int ramie_space_lease(ramie_space *space, ramie_fields pattern, int64_t duration,
                      ramie_lease *lease, ramie_time deadline)
{
    return ramie_space_lease_tuple(space, pattern, duration, lease, NULL, deadline);
}

static int find_many(ramie_space *space, ramie_request request, size_t room, ramie_time deadline)
{
    ramie_tuple **ignored;
    int error = space && request.tuple && room ? ramie_pattern_prepare(&request.pattern, &ignored)
                                               : -EINVAL;
    if (error)
        return error;
    request.fills_no_slot = true;
    room = room < INT_MAX ? room : INT_MAX;
    if (space->operations->find_many)
        return space->operations->find_many(space, &request, room, deadline);
    for (size_t found = 0; found < room; found++) {
        if ((error = space->operations->find(space, &request, found ? RAMIE_NOWAIT : deadline)))
            return found ? (int)found : error;
        request.tuple++;
        if (request.lease)
            request.lease++;
    }
    return (int)room;
}

int ramie_space_take_many(ramie_space *space, ramie_fields pattern, ramie_tuple **tuples,
                          size_t room, ramie_time deadline)
{
    ramie_request request = {.pattern = pattern, .intent = RAMIE_TO_TAKE, .tuple = tuples};
    return find_many(space, request, room, deadline);
}

int ramie_space_lease_many(ramie_space *space, ramie_fields pattern, int64_t duration,
                           ramie_lease *leases, ramie_tuple **tuples, size_t room,
                           ramie_time deadline)
{
    ramie_request request = {.pattern = pattern,
                             .intent = RAMIE_TO_LEASE,
                             .tuple = tuples,
                             .duration = duration,
                             .lease = leases};
    return leases && duration > 0 ? find_many(space, request, room, deadline) : -EINVAL;
}

static int64_t gather(ramie_space *space, ramie_fields pattern, bool leased_too,
                      ramie_tuple ***tuples)
{
    ramie_tuple **ignored;
    int error = space ? ramie_pattern_prepare(&pattern, &ignored) : -EINVAL;
    return error ? error : space->operations->gather(space, pattern, leased_too, tuples);
}

int64_t ramie_space_count(ramie_space *space, ramie_fields pattern)
{
    return gather(space, pattern, false, NULL);
}

int64_t ramie_space_read_all(ramie_space *space, ramie_fields pattern, ramie_tuple ***tuples)
{
    return tuples ? gather(space, pattern, false, tuples) : -EINVAL;
}

int64_t ramie_space_dump(ramie_space *space, ramie_tuple ***tuples)
{
    return tuples ? gather(space, RAMIE_ANY, true, tuples) : -EINVAL;
}

static int settle(ramie_space *space, ramie_id lease, ramie_settlement how)
{
    return space ? space->operations->settle(space, lease, how, NULL) : -EINVAL;
}

int ramie_space_acknowledge(ramie_space *space, ramie_id lease)
{
    return settle(space, lease, RAMIE_ACKNOWLEDGE);
}

int ramie_space_release(ramie_space *space, ramie_id lease)
{
    return settle(space, lease, RAMIE_RELEASE);
}

int ramie_space_unlease(ramie_space *space, ramie_id lease)
{
    return settle(space, lease, RAMIE_UNLEASE);
}

int ramie_space_acknowledge_with(ramie_space *space, ramie_id lease, ramie_fields result)
{
    if (!space)
        return -EINVAL;
    ramie_tuple *plain = NULL;
    int error =
        space->operations->write_tuple ? ramie_fields_check(result) : make_plain(&result, &plain);
    if (!error)
        error = space->operations->settle(space, lease, RAMIE_ACKNOWLEDGE, &result);
    ramie_tuple_free(plain);
    return error;
}

static int confirm_many(ramie_space *space, const ramie_lease *leases, size_t count,
                        int64_t duration, int *results)
{
    if (!space || count > INT_MAX || (count && !(leases && results)))
        return -EINVAL;
    if (count && space->operations->confirm_many) {
        space->operations->confirm_many(space, leases, count, duration, results);
    } else {
        for (size_t i = 0; i < count; i++)
            results[i] = duration ? ramie_space_renew(space, leases[i].id, duration)
                                  : ramie_space_acknowledge(space, leases[i].id);
    }
    int confirmed = 0;
    for (size_t i = 0; i < count; i++)
        confirmed += results[i] == 0;
    return confirmed;
}

int ramie_space_acknowledge_many(ramie_space *space, const ramie_lease *leases, size_t count,
                                 int *results)
{
    return confirm_many(space, leases, count, 0, results);
}

int ramie_space_renew_many(ramie_space *space, const ramie_lease *leases, size_t count,
                           int64_t duration, int *results)
{
    return duration > 0 ? confirm_many(space, leases, count, duration, results) : -EINVAL;
}

int ramie_space_stats(ramie_space *space, ramie_stats_visitor *visit, void *context)
{
    return space && visit ? space->operations->stats(space, visit, context) : -EINVAL;
}

/* ---- Cases ---- */

static int report_refusal(ramie_case *c)
{
    return c->detail;
}

static ramie_case make_case(ramie_space *space, ramie_fields pattern, ramie_intent intent)
{
    static const ramie_case_kind refused = {.name = "tuple space", .attempt = report_refusal};
    ramie_request request = {.pattern = pattern, .intent = intent};
    ramie_case c = {};
    int error = space ? ramie_pattern_prepare(&request.pattern, &request.whole) : -EINVAL;
    if (!error)
        error = space->operations->make_case ? space->operations->make_case(space, &request, &c)
                                             : -ENOTSUP;
    return error ? (ramie_case){.kind = &refused, .detail = error} : c;
}

ramie_case ramie_case_take(ramie_space *space, ramie_fields pattern)
{
    return make_case(space, pattern, RAMIE_TO_TAKE);
}

ramie_case ramie_case_read(ramie_space *space, ramie_fields pattern)
{
    return make_case(space, pattern, RAMIE_TO_READ);
}

void ramie_case_free(ramie_case *c)
{
    if (c->kind && c->kind->forget)
        c->kind->forget(c);
    *c = (ramie_case){};
}
