/* No list of fibers is kept, since spawning would pay for it. One that has started is found through
 * its stack, and one that has not through the queues. Each is read by peeking, and read again
 * afterwards: if its ticket and stack pointer are the same, what was seen in between is true. */
#include "inspect/census.h"

#include "inspect/describe.h"
#include "inspect/peek.h"
#include "sched/carrier.h"

#include <stdlib.h>

typedef struct survey {
    ramie_census *census;
    ramie_unwinder *unwinder;
    ramie_snapshot *snapshot;
} survey;

static ramie_sighting *add(ramie_census *census, const ramie_fiber *address, ramie_state state)
{
    if (census->count == census->room) {
        size_t room = census->room ? 2 * census->room : 256;
        ramie_sighting *all = reallocarray(census->all, room, sizeof *all);
        census->out_of_memory |= !all;
        if (!all)
            return NULL;
        census->all = all;
        census->room = room;
    }
    census->all[census->count] = (ramie_sighting){.address = address, .state = state};
    return &census->all[census->count++];
}

static void forget_details(ramie_sighting *sighting)
{
    free(sighting->awaited);
    free(sighting->frames);
    *sighting = (ramie_sighting){.address = sighting->address, .title = sighting->title};
}

static void trace_back(const survey *with, ramie_sighting *sighting)
{
    uintptr_t frames[RAMIE_MAX_FRAMES];
    size_t depth = with->unwinder ? ramie_unwind(with->unwinder, with->snapshot, frames) : 0;
    if (depth && (sighting->frames = malloc(depth * sizeof *frames)))
        memcpy(sighting->frames, frames, (sighting->depth = depth) * sizeof *frames);
}

static bool is_waiting(const ramie_fiber *copy)
{
    return copy->wait && copy->waiter.word & RAMIE_WAIT_OPEN;
}

/* A record that is used again may count its tickets from the start, so the wait is read again too.
 */
bool ramie_sighting_holds(const ramie_sighting *sighting)
{
    ramie_fiber copy;
    if (!ramie_peek(&copy, sighting->address) || !is_waiting(&copy) ||
        copy.waiter.word != sighting->ticket)
        return false;
    ramie_sighting again = {};
    ramie_describe_wait(&again, copy.wait);
    free(again.awaited);
    uintptr_t word;
    return again.since == sighting->since && again.blocker == sighting->blocker &&
           ramie_peek_member(&word, sighting->address, waiter.word) && word == sighting->ticket;
}

static void note_wait(ramie_sighting *sighting, const ramie_fiber *copy)
{
    sighting->state = RAMIE_STATE_WAITING;
    sighting->ticket = copy->waiter.word;
    ramie_describe_wait(sighting, copy->wait);
}

static void see_started(const survey *with, const ramie_stack *stack)
{
    ramie_stack header;
    ramie_fiber copy, again;
    if (!ramie_peek(&header, stack) || !header.fiber || !ramie_peek(&copy, header.fiber) ||
        copy.stack != stack)
        return;
    ramie_sighting *sighting = add(with->census, header.fiber, RAMIE_STATE_RUNNING);
    if (!sighting)
        return;
    sighting->title = ramie_describe_fiber(header.fiber);
    void *sp = copy.context.sp;
    if (is_waiting(&copy))
        note_wait(sighting, &copy);
    else if (sp)
        sighting->state = RAMIE_STATE_READY;
    struct ramie_nested innermost = {.stack = copy.stack};
    if (sp && (!copy.nested || ramie_peek(&innermost, copy.nested)) &&
        ramie_snapshot_parked(with->snapshot, sp, innermost.stack))
        trace_back(with, sighting);
    if (!ramie_peek(&again, header.fiber) || again.context.sp != sp ||
        again.waiter.ticket != copy.waiter.ticket || again.waiter.word != copy.waiter.word)
        forget_details(sighting);
}

static int see_all_started(const survey *with)
{
    enum {
        SLACK = 1024
    };
    size_t room = ramie_stack_list(NULL, 0) + SLACK;
    const ramie_stack **stacks = calloc(room, sizeof *stacks);
    if (!stacks)
        return -ENOMEM;
    size_t count = ramie_stack_list(stacks, room);
    for (size_t i = 0; i < count && i < room; i++)
        see_started(with, stacks[i]);
    free(stacks);
    return 0;
}

/* Returns the job's `next`. */
static const ramie_job *see_if_unstarted(ramie_census *census, const ramie_job *address)
{
    ramie_job job;
    ramie_fiber copy;
    if (!address || !ramie_peek(&job, address))
        return NULL;
    const ramie_fiber *fiber = (const ramie_fiber *)address;
    ramie_sighting *sighting = !job.run && ramie_peek(&copy, fiber) && copy.fn && !copy.stack
                                   ? add(census, fiber, RAMIE_STATE_UNSTARTED)
                                   : NULL;
    if (sighting)
        sighting->title = ramie_describe_fiber(fiber);
    return job.next;
}

/* A list that changes under the reader may seem endless, but holds no more than has been spawned.
 */
static void see_list(ramie_census *census, const ramie_job *job)
{
    uint64_t ended = ramie_tally_sum(RAMIE_FINISHED);
    for (uint64_t left = 2 * (ramie_tally_sum(RAMIE_SPAWNED) - ended) + 1024; job && left; left--)
        job = see_if_unstarted(census, job);
}

static void see_ring(ramie_census *census, const ramie_ring *copy)
{
    const ramie_job *job;
    for (uint32_t i = copy->head; i != copy->tail && i - copy->head < copy->capacity; i++)
        if (ramie_peek_item(&job, copy->slots, i & (copy->capacity - 1)))
            see_if_unstarted(census, job);
}

static void see_queued(ramie_census *census)
{
    see_list(census, ramie_load(&ramie_crew.fresh.newest, relaxed));
    see_list(census, ramie_load(&ramie_crew.woken.newest, relaxed));
    for (uint32_t i = 0, count = ramie_crew_count(); i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        ramie_queues queues;
        ramie_job_list bound;
        if (!ramie_peek(&queues, &worker->queues) || !ramie_peek(&bound, &worker->bound))
            continue;
        see_if_unstarted(census, queues.next);
        see_ring(census, &queues.ready);
        see_ring(census, &queues.fresh);
        see_list(census, bound.first);
        see_list(census, ramie_load(&worker->mailbox.newest, relaxed));
    }
}

typedef struct threads {
    struct {
        const ramie_fiber *record;
        pid_t id;
    } *all;
    size_t count, room;
} threads;

static void note_thread(const ramie_fiber *record, pid_t id, void *context)
{
    threads *found = context;
    if (found->count < found->room) {
        found->all[found->count].record = record;
        found->all[found->count].id = id;
    }
    found->count++;
}

static void see_thread(const survey *with, const ramie_fiber *record, pid_t id)
{
    ramie_fiber copy;
    ramie_sighting *sighting = ramie_peek(&copy, record) && is_waiting(&copy)
                                   ? add(with->census, record, RAMIE_STATE_WAITING)
                                   : NULL;
    if (!sighting)
        return;
    if (asprintf(&sighting->title, "thread %d", id) < 0)
        sighting->title = NULL;
    note_wait(sighting, &copy);
    if (with->unwinder && ramie_snapshot_thread(with->snapshot, id))
        trace_back(with, sighting);
    if (!ramie_sighting_holds(sighting))
        forget_details(sighting);
}

static int see_threads(const survey *with)
{
    threads found = {};
    ramie_threads_visit(note_thread, &found);
    found = (threads){.room = found.count + 1, .all = calloc(found.count + 1, sizeof *found.all)};
    if (!found.all)
        return -ENOMEM;
    ramie_threads_visit(note_thread, &found);
    for (size_t i = 0; i < found.count && i < found.room; i++)
        see_thread(with, found.all[i].record, found.all[i].id);
    free(found.all);
    return 0;
}

/* The frames of fibers that are on a thread now. */
static void see_workers(const survey *with)
{
    for (uint32_t i = 0, count = ramie_crew_count(); with->unwinder && i < count; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        const ramie_carrier *carrier;
        pid_t id;
        if (ramie_load(&worker->rest, relaxed) != RAMIE_AWAKE ||
            !ramie_peek(&carrier, &worker->carrier) || !carrier ||
            !ramie_peek_member(&id, carrier, id) || id <= 0 ||
            !ramie_snapshot_thread(with->snapshot, id))
            continue;
        ramie_sighting *sighting = ramie_census_find(with->census, with->snapshot->fiber);
        if (sighting && !sighting->frames)
            trace_back(with, sighting);
    }
}

static int by_address(const void *first, const void *second)
{
    uintptr_t a = (uintptr_t)((const ramie_sighting *)first)->address;
    uintptr_t b = (uintptr_t)((const ramie_sighting *)second)->address;
    return (a > b) - (a < b);
}

ramie_sighting *ramie_census_find(const ramie_census *census, const ramie_fiber *address)
{
    ramie_sighting key = {.address = address};
    return census->count ? bsearch(&key, census->all, census->count, sizeof key, by_address) : NULL;
}

static void free_sighting(ramie_sighting *sighting)
{
    forget_details(sighting);
    free(sighting->title);
}

/* A fiber that moved during the census may have been seen twice. */
static void sort_and_thin(ramie_census *census)
{
    if (census->count)
        qsort(census->all, census->count, sizeof *census->all, by_address);
    size_t kept = 0;
    for (size_t i = 0; i < census->count; i++) {
        if (kept && census->all[kept - 1].address == census->all[i].address)
            free_sighting(&census->all[i]);
        else
            census->all[kept++] = census->all[i];
    }
    census->count = kept;
}

int ramie_census_take(ramie_census *census, ramie_unwinder *unwinder)
{
    *census = (ramie_census){};
    survey with = {.census = census, .unwinder = unwinder};
    if (!ramie_peek(&(survey){}, &with))
        return -errno;
    if (!(with.snapshot = malloc(sizeof *with.snapshot)))
        return -ENOMEM;
    ramie_snapshots_begin();
    /* In the order of a fiber's life, so that one that starts meanwhile is not missed. */
    see_queued(census);
    int error = see_all_started(&with);
    if (!error)
        error = see_threads(&with);
    sort_and_thin(census);
    see_workers(&with);
    ramie_snapshots_end();
    free(with.snapshot);
    return census->out_of_memory ? -ENOMEM : error;
}

void ramie_census_free(ramie_census *census)
{
    for (size_t i = 0; i < census->count; i++)
        free_sighting(&census->all[i]);
    free(census->all);
}
