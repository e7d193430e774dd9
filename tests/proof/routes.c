#include "proof/routes.h"

#include "support/scenario.h"

#include <sys/socket.h>

void route_close(route *way)
{
    for (int i = 0; i < 2; i++) {
        CHECK(!way->channels[i] || !ramie_chan_length(way->channels[i]));
        ramie_chan_free(way->channels[i]);
        (void)ramie_close(way->ends[i]);
    }
    CHECK(!way->space || ramie_space_count(way->space, RAMIE_ANY) <= 0);
    ramie_space_free(way->space);
    CHECK_EQ(way->head, way->tail);
}

/* ---- Channels, by call, select, future and task ---- */

static int open_channels(route *way, uint64_t choice)
{
    static const size_t capacities[] = {0, 1, 64, RAMIE_UNBOUNDED};
    int error = ramie_chan_new(&way->channels[0], sizeof(int64_t), capacities[choice % 4]);
    return error ? error
                 : ramie_chan_new(&way->channels[1], sizeof(int64_t), capacities[choice / 4 % 4]);
}

static int send_item(route *way, int64_t item, ramie_time deadline)
{
    return ramie_chan_send(way->channels[0], &item, deadline);
}

static int receive_item(route *way, int64_t *item, ramie_time deadline)
{
    return ramie_chan_recv(way->channels[0], item, deadline);
}

static int either(ramie_case first, ramie_case second, ramie_time deadline)
{
    ramie_case cases[] = {first, second};
    int index = ramie_select(cases, 2, deadline);
    int result = index < 0 ? index : cases[index].result;
    ramie_case_free(&cases[1]);
    return result;
}

static int send_to_either(route *way, int64_t item, ramie_time deadline)
{
    return either(ramie_case_send(way->channels[0], &item),
                  ramie_case_send(way->channels[1], &item), deadline);
}

static int receive_from_either(route *way, int64_t *item, ramie_time deadline)
{
    return either(ramie_case_recv(way->channels[0], item), ramie_case_recv(way->channels[1], item),
                  deadline);
}

static int receive_by_race(route *way, int64_t *item, ramie_time deadline)
{
    ramie_future_slot slots[3];
    ramie_future *both[] = {ramie_future_case(&slots[0], ramie_case_recv(way->channels[0], item)),
                            ramie_future_case(&slots[1], ramie_case_recv(way->channels[1], item))};
    int index = ramie_await(ramie_future_race(&slots[2], both, 2), deadline);
    return index < 0 ? index : both[index]->result;
}

static int receive_by_task(route *way, int64_t *item, ramie_time deadline)
{
    ramie_future_slot slots[2];
    ramie_future *receipt = ramie_future_case(&slots[0], ramie_case_recv(way->channels[0], item));
    ramie_task *task;
    int result, error = ramie_task_spawn(&task, ramie_future_timeout(&slots[1], receipt, deadline));
    if (error)
        return error;
    if (ramie_task_join(task, &result, RAMIE_FOREVER)) {
        ramie_task_cancel(task);
        ramie_shield_begin();
        CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
        ramie_shield_end();
    }
    return result;
}

/* ---- The tuple space ---- */

static int open_space(route *way, uint64_t choice)
{
    int error = open_channels(way, choice / 2);
    return error ? error
                 : ramie_space_new_with(&way->space,
                                        &(ramie_space_options){.max_tuples = choice % 2 * 16});
}

static int write_job(route *way, int64_t item, ramie_time deadline)
{
    ramie_write_options options = {.lifetime = item % 4 ? 0 : 1000 * RAMIE_SECOND};
    return ramie_space_write_with(way->space, RAMIE_TUPLE("job", item, "open"), &options, deadline);
}

static int take_job(route *way, int64_t *item, ramie_time deadline)
{
    return ramie_space_take(way->space, RAMIE_TUPLE("job", item, "open"), deadline);
}

static int write_under_new_head(route *way, int64_t item, ramie_time deadline)
{
    return ramie_space_write(way->space, RAMIE_TUPLE(item, "job"), deadline);
}

static int take_any_head(route *way, int64_t *item, ramie_time deadline)
{
    return ramie_space_take(way->space, RAMIE_TUPLE(item, "job"), deadline);
}

/* Some leases are given back, and some are so short that they may run out first. */
static int lease_job(route *way, int64_t *item, ramie_time deadline)
{
    for (int64_t duration = 20 * RAMIE_MICROSECOND;;) {
        ramie_lease lease;
        int error = ramie_space_lease(way->space, RAMIE_TUPLE("job", item, RAMIE_ANY), duration,
                                      &lease, deadline);
        if (error)
            return error;
        if (lease.attempt == 1 && *item % 5 == 0)
            (void)ramie_space_release(way->space, lease.id);
        else if (!ramie_space_acknowledge(way->space, lease.id))
            return 0;
        else
            CHECK((duration *= 2) < 1000 * RAMIE_SECOND);
    }
}

static int write_or_send(route *way, int64_t item, ramie_time deadline)
{
    return item % 2 ? write_job(way, item, deadline) : send_item(way, item, deadline);
}

static int take_or_receive(route *way, int64_t *item, ramie_time deadline)
{
    return either(ramie_case_recv(way->channels[0], item),
                  ramie_case_take(way->space, RAMIE_TUPLE("job", item, RAMIE_ANY)), deadline);
}

/* ---- A ring under locks ---- */

static int open_ring(route *way, uint64_t choice)
{
    ramie_semaphore_init(&way->free, 1 + (uint32_t)(choice % ROUTE_SLOTS));
    return 0;
}

static void move_item(route *way, int64_t *item, bool puts)
{
    if (puts)
        way->slots[way->tail++ % ROUTE_SLOTS] = *item;
    else
        *item = way->slots[way->head++ % ROUTE_SLOTS];
    if (*item % 16 == 0)
        ramie_yield();
}

static int under_mutex(route *way, int64_t *item, bool puts, ramie_time deadline)
{
    int error = ramie_mutex_lock_until(&way->mutex, deadline);
    if (error)
        return error;
    while (!error && way->tail - way->head == (puts ? ROUTE_SLOTS : 0))
        error = ramie_cond_wait(&way->changed[puts], &way->mutex, deadline);
    if (!error) {
        move_item(way, item, puts);
        ramie_cond_signal(&way->changed[!puts]);
    }
    ramie_mutex_unlock(&way->mutex);
    return error;
}

static int put_under_mutex(route *way, int64_t item, ramie_time deadline)
{
    return under_mutex(way, &item, true, deadline);
}

static int get_under_mutex(route *way, int64_t *item, ramie_time deadline)
{
    return under_mutex(way, item, false, deadline);
}

static int under_rwlock(route *way, int64_t *item, bool puts, ramie_time deadline)
{
    int error = ramie_semaphore_acquire(puts ? &way->free : &way->full, 1, deadline);
    if (error)
        return error;
    ramie_rwlock_read_lock(&way->rwlock);
    CHECK(puts ? way->tail - way->head < ROUTE_SLOTS : way->tail != way->head);
    ramie_rwlock_read_unlock(&way->rwlock);
    if (!(error = ramie_rwlock_write_lock_until(&way->rwlock, deadline))) {
        move_item(way, item, puts);
        ramie_rwlock_write_unlock(&way->rwlock);
    }
    CHECK_OK(ramie_semaphore_release(puts == !error ? &way->full : &way->free, 1));
    return error;
}

static int put_under_rwlock(route *way, int64_t item, ramie_time deadline)
{
    return under_rwlock(way, &item, true, deadline);
}

static int get_under_rwlock(route *way, int64_t *item, ramie_time deadline)
{
    return under_rwlock(way, item, false, deadline);
}

/* ---- Sockets ---- */

static int open_sockets(route *way, uint64_t choice)
{
    return ramie_socket_pair(way->ends, choice % 2 ? SOCK_SEQPACKET : SOCK_DGRAM);
}

static int whole_item(ssize_t count)
{
    CHECK(count < 0 || count == sizeof(int64_t));
    return count < 0 ? (int)count : 0;
}

static int write_packet(route *way, int64_t item, ramie_time deadline)
{
    return whole_item(ramie_write(way->ends[0], &item, sizeof item, deadline));
}

static int read_packet(route *way, int64_t *item, ramie_time deadline)
{
    return whole_item(ramie_read(way->ends[1], item, sizeof *item, deadline));
}

static int read_after_raw_wait(route *way, int64_t *item, ramie_time deadline)
{
    int result;
    while ((result = read_packet(way, item, RAMIE_NOWAIT)) == -ETIMEDOUT)
        if ((result = ramie_wait_fd(ramie_io_fd(way->ends[1]), POLLIN, deadline)) < 0)
            break;
    return result;
}

/* ---- Detours, each of which must hand the item back unchanged ---- */

typedef struct detour {
    int64_t item;
    _Atomic int64_t sum;
    ramie_promise *promise;
    ramie_barrier barrier;
    ramie_wait_group group;
    ramie_event event;
    ramie_once once;
} detour;

static int add_item(void *argument)
{
    detour *trip = argument;
    trip->sum += trip->item;
    return 0;
}

static void *keep_promise(void *argument)
{
    detour *trip = argument;
    add_item(trip);
    CHECK_OK(ramie_promise_complete(trip->promise, 0, NULL));
    return NULL;
}

static int by_offload(detour *trip, ramie_time deadline)
{
    int error = ramie_promise_new(&trip->promise);
    if (error)
        return error;
    if ((error = ramie_offload(keep_promise, trip, NULL, deadline)))
        ramie_promise_complete(trip->promise, error, NULL);
    CHECK_EQ(ramie_await(ramie_promise_future(trip->promise), RAMIE_NOWAIT), error);
    ramie_promise_free(trip->promise);
    return error;
}

static int meet(void *argument)
{
    detour *trip = argument;
    int result = ramie_event_wait(&trip->event, RAMIE_FOREVER);
    if (!result)
        result = ramie_barrier_wait(&trip->barrier, RAMIE_FOREVER);
    if (result >= 0)
        result = ramie_once_call(&trip->once, add_item, trip);
    ramie_wait_group_done(&trip->group);
    return result;
}

static int by_scope(detour *trip, ramie_time deadline)
{
    enum {
        PARTIES = 3
    };
    ramie_scope *scope;
    int error = ramie_scope_open(&scope, &(ramie_scope_options){.deadline = deadline});
    if (error)
        return error;
    CHECK_OK(ramie_barrier_init(&trip->barrier, PARTIES));
    ramie_wait_group_add(&trip->group, PARTIES);
    for (int i = 0; i < PARTIES && !error; i++)
        error = ramie_scope_spawn(scope, meet, trip);
    ramie_event_set(&trip->event);
    if (error)
        ramie_scope_cancel(scope);
    int closed = ramie_scope_close(scope);
    if (!error && !closed)
        CHECK_OK(ramie_wait_group_wait(&trip->group, RAMIE_NOWAIT));
    return error ? error : closed;
}

static int add_range(void *argument, size_t begin, size_t end, void *)
{
    ramie_yield();
    ((detour *)argument)->sum += (int64_t)(end - begin);
    return 0;
}

static int by_parallel_for(detour *trip, ramie_time)
{
    size_t part = (size_t)trip->item % 32;
    trip->sum = trip->item - (int64_t)part;
    return ramie_parallel_for(part, add_range, trip, &(ramie_parallel_options){.grain = 4});
}

static int send_after_detour(route *way, int64_t item, ramie_time deadline)
{
    static int (*const detours[])(detour *, ramie_time) = {by_offload, by_scope, by_parallel_for};
    detour trip = {.item = item};
    int error = detours[item % 3](&trip, deadline);
    return error ? error : send_item(way, trip.sum, deadline);
}

const route_kind route_kinds[] = {
    {"channel", open_channels, send_item, receive_item},
    {"select", open_channels, send_to_either, receive_from_either},
    {"race", open_channels, send_to_either, receive_by_race},
    {"task", open_channels, send_item, receive_by_task},
    {"space", open_space, write_job, take_job},
    {"wildcard", open_space, write_under_new_head, take_any_head},
    {"lease", open_space, write_job, lease_job},
    {"space or channel", open_space, write_or_send, take_or_receive},
    {"mutex", open_ring, put_under_mutex, get_under_mutex},
    {"rwlock", open_ring, put_under_rwlock, get_under_rwlock},
    {"socket", open_sockets, write_packet, read_packet},
    {"descriptor", open_sockets, write_packet, read_after_raw_wait},
    {"detours", open_channels, send_after_detour, receive_item},
};
const size_t route_kind_count = sizeof route_kinds / sizeof *route_kinds;
