/* The body of calls-fiber and calls-thread: each public call that needs no partner, again and
 * again. */
#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

#include "spaces.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    BATCH = 64,
    BLOCK = 4096,
    LARGE = 64 << 10,
    CROWD = 1000
};

static ramie_space *space, *crowded;
static ramie_chan *channel;
static ramie_io file, stream_ends[2], listener;
static ramie_address address;
static char block[LARGE];

static void *identity(void *value)
{
    return value;
}

static void *sleep_for_ever(void *)
{
    return bench_pointer(ramie_sleep_until(RAMIE_FOREVER));
}

static int succeed(void *)
{
    return 0;
}

static void call_join(int64_t i)
{
    BENCH_CHECK(bench_join(bench_spawn(identity, bench_pointer(i))) == i);
}

static void call_named(int64_t i)
{
    ramie_fiber *fiber;
    ramie_spawn_options options = {.name = "named", .stack_size = 64 << 10};
    BENCH_CHECK(ramie_spawn_with(&fiber, identity, bench_pointer(i), &options) == 0);
    BENCH_CHECK(bench_join(fiber) == i);
}

static void call_cancel(int64_t)
{
    void *result;
    ramie_fiber *fiber = bench_spawn(sleep_for_ever, NULL);
    ramie_yield();
    BENCH_CHECK(ramie_cancel_and_join(fiber, &result) == 0 && bench_integer(result) == -ECANCELED);
}

static void call_scope(int64_t)
{
    ramie_scope *scope;
    ramie_scope_options options = {.deadline = ramie_after(10 * RAMIE_SECOND)};
    BENCH_CHECK(ramie_scope_open(&scope, &options) == 0);
    BENCH_CHECK(ramie_scope_spawn(scope, succeed, NULL) == 0);
    BENCH_CHECK(ramie_scope_close(scope) == 0);
}

static void call_coroutine(int64_t i)
{
    ramie_coro *coro;
    void *result;
    BENCH_CHECK(ramie_coro_new(&coro, identity) == 0);
    BENCH_CHECK(ramie_coro_resume(coro, bench_pointer(i), &result) == 0);
    BENCH_CHECK(ramie_coro_free(coro) == 0 && bench_integer(result) == i);
}

static void call_local(int64_t i)
{
    static ramie_local key;
    BENCH_CHECK(ramie_local_set(&key, bench_pointer(i)) == 0);
    BENCH_CHECK(bench_integer(ramie_local_get(&key)) == i);
}

static void call_once(int64_t)
{
    static ramie_once once;
    BENCH_CHECK(ramie_once_call(&once, succeed, NULL) == 0);
}

static void call_permit(int64_t)
{
    static ramie_semaphore semaphore;
    BENCH_CHECK(ramie_semaphore_release(&semaphore, 1) == 0);
    BENCH_CHECK(ramie_semaphore_acquire(&semaphore, 1, RAMIE_FOREVER) == 0);
}

static void call_channel(int64_t i)
{
    ramie_chan *made;
    int64_t got;
    BENCH_CHECK(ramie_chan_new(&made, sizeof i, 1) == 0);
    BENCH_CHECK(ramie_chan_send(made, &i, RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_chan_recv(made, &got, RAMIE_FOREVER) == 0 && got == i);
    ramie_chan_free(made);
}

static void call_batch(int64_t i)
{
    static int64_t items[BATCH], got[BATCH];
    items[BATCH - 1] = i;
    BENCH_CHECK(ramie_chan_send_many(channel, items, BATCH, RAMIE_FOREVER) == BATCH);
    BENCH_CHECK(ramie_chan_recv_many(channel, got, BATCH, RAMIE_FOREVER) == BATCH);
    BENCH_CHECK(got[BATCH - 1] == i);
}

static void call_race(int64_t i)
{
    ramie_future_slot slots[3];
    ramie_future *futures[] = {ramie_future_sleep_until(&slots[0], RAMIE_FOREVER - 1 - i),
                               ramie_future_yield(&slots[1])};
    BENCH_CHECK(ramie_await(ramie_future_race(&slots[2], futures, 2), RAMIE_FOREVER) == 1);
}

static int add_range(void *, size_t begin, size_t end, void *total, void *)
{
    for (; begin < end; begin++)
        *(int64_t *)total += (int64_t)begin;
    return 0;
}

static void add_totals(void *, void *total, void *later)
{
    *(int64_t *)total += *(int64_t *)later;
}

static void call_reduce(int64_t)
{
    int64_t zero = 0, sum;
    ramie_reduction reduction = {sizeof sum, &zero, add_range, add_totals};
    BENCH_CHECK(ramie_parallel_reduce(CROWD, &reduction, NULL, &sum, NULL) == 0);
    BENCH_CHECK(sum == bench_sum_below(CROWD));
}

static void call_lifetime(int64_t i)
{
    int64_t got;
    ramie_write_options options = {.lifetime = 10 * RAMIE_SECOND};
    BENCH_CHECK(ramie_space_write_with(space, RAMIE_TUPLE("a", i), &options, RAMIE_FOREVER) == 0);
    TAKE(space, "a", &got);
    BENCH_CHECK(got == i);
}

static void call_large_tuple(int64_t i)
{
    ramie_buffer got;
    WRITE(space, "b", i, ramie_bytes(block, LARGE));
    TAKE(space, "b", i, ramie_into_bytes(&got));
    BENCH_CHECK(got.size == LARGE);
    ramie_buffer_free(&got);
}

static void call_many_tuples(int64_t i)
{
    ramie_fields tuples[BATCH], one = RAMIE_TUPLE("c", i);
    ramie_tuple *got[BATCH];
    for (int k = 0; k < BATCH; k++)
        tuples[k] = one;
    BENCH_CHECK(ramie_space_write_many(space, tuples, BATCH, RAMIE_FOREVER) == BATCH);
    BENCH_CHECK(ramie_space_take_many(space, RAMIE_TUPLE("c", RAMIE_ANY), got, BATCH,
                                      RAMIE_FOREVER) == BATCH);
    for (int k = 0; k < BATCH; k++)
        ramie_tuple_free(got[k]);
}

static void call_read(int64_t i)
{
    int64_t got;
    BENCH_CHECK(ramie_space_read(crowded, RAMIE_TUPLE("d", i % CROWD, &got), RAMIE_FOREVER) == 0);
    BENCH_CHECK(got == i % CROWD);
}

static void call_read_all(int64_t)
{
    ramie_tuple **all;
    ramie_fields pattern = RAMIE_TUPLE("d", RAMIE_ANY, RAMIE_ANY);
    BENCH_CHECK(ramie_space_read_all(crowded, pattern, &all) == CROWD);
    ramie_tuples_free(all, CROWD);
}

static ramie_tuple *evaluate(void *i)
{
    ramie_tuple *tuple;
    BENCH_CHECK(ramie_tuple_new(&tuple, RAMIE_TUPLE("e", bench_integer(i))) == 0);
    return tuple;
}

static void call_eval(int64_t i)
{
    BENCH_CHECK(ramie_space_eval(space, NULL, evaluate, bench_pointer(i)) == 0);
    TAKE(space, "e", i);
}

static void call_offload(int64_t i)
{
    void *result;
    BENCH_CHECK(ramie_offload(identity, bench_pointer(i), &result, RAMIE_FOREVER) == 0);
    BENCH_CHECK(bench_integer(result) == i);
}

static void call_file_open(int64_t)
{
    ramie_io opened;
    BENCH_CHECK(ramie_file_open(&opened, "README.md", O_RDONLY, 0, RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_close(opened) == 0);
}

static int64_t offset_of(int64_t i)
{
    return i % (LARGE / BLOCK) * BLOCK;
}

static void call_file_read(int64_t i)
{
    BENCH_CHECK(ramie_file_read_at(file, block, BLOCK, offset_of(i), RAMIE_FOREVER) == BLOCK);
}

static void call_file_write(int64_t i)
{
    BENCH_CHECK(ramie_file_write_at(file, block, BLOCK, offset_of(i), RAMIE_FOREVER) == BLOCK);
}

static void call_sendfile(int64_t i)
{
    BENCH_CHECK(ramie_sendfile(stream_ends[0], file, offset_of(i), BLOCK, RAMIE_FOREVER) == BLOCK);
    BENCH_CHECK(ramie_read(stream_ends[1], block, BLOCK, RAMIE_FOREVER) == BLOCK);
}

static void call_lines(int64_t i)
{
    static ramie_stream out, in;
    out.io = stream_ends[0];
    in.io = stream_ends[1];
    for (int k = 0; k < BATCH; k++)
        BENCH_CHECK(ramie_stream_printf(&out, RAMIE_FOREVER, "line %d\n", (int)i) > 0);
    BENCH_CHECK(ramie_stream_flush(&out, RAMIE_FOREVER) == 0);
    char *line;
    for (int k = 0; k < BATCH; k++)
        BENCH_CHECK(ramie_stream_read_line(&in, &line, RAMIE_FOREVER) > 0 && *line == 'l');
}

static void call_connect(int64_t)
{
    ramie_io ends[2];
    char text[RAMIE_ADDRESS_TEXT];
    BENCH_CHECK(ramie_connect(&ends[0], ramie_address_text(&address, text), RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_accept(listener, &ends[1], RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_close(ends[1]) == 0 && ramie_close(ends[0]) == 0);
}

static void call_process(int64_t)
{
    BENCH_CHECK(ramie_process_run((const char *[]){"/bin/true", NULL}, NULL, RAMIE_FOREVER) == 0);
}

static const struct call {
    const char *name;
    void (*once)(int64_t i);
    /* The size is divided by the first on a fiber, and by the second on a thread. */
    int slowness[2];
} calls[] = {
    {"join", call_join, {1, 50}},
    {"named", call_named, {1, 50}},
    {"cancel", call_cancel, {1, 50}},
    {"scope", call_scope, {1, 50}},
    {"coroutine", call_coroutine, {1, 1}},
    {"local", call_local, {1, 1}},
    {"once", call_once, {1, 1}},
    {"permit", call_permit, {1, 1}},
    {"channel", call_channel, {1, 1}},
    {"batch", call_batch, {1, 1}},
    {"race", call_race, {1, 1}},
    {"reduce", call_reduce, {10, 50}},
    {"lifetime", call_lifetime, {1, 1}},
    {"large-tuple", call_large_tuple, {20, 20}},
    {"many-tuples", call_many_tuples, {20, 20}},
    {"read", call_read, {1, 1}},
    {"read-all", call_read_all, {100, 100}},
    {"eval", call_eval, {1, 50}},
    {"offload", call_offload, {50, 50}},
    {"file-open", call_file_open, {50, 50}},
    {"file-read", call_file_read, {10, 10}},
    {"file-write", call_file_write, {50, 50}},
    {"sendfile", call_sendfile, {50, 50}},
    {"lines", call_lines, {50, 50}},
    {"connect", call_connect, {200, 200}},
    {"process", call_process, {2000, 2000}},
};

static void *run_calls(void *size)
{
    space = bench_space();
    crowded = bench_space();
    for (int64_t i = 0; i < CROWD; i++)
        WRITE(crowded, "d", i, i);
    BENCH_CHECK(ramie_chan_new(&channel, sizeof(int64_t), BATCH) == 0);
    BENCH_CHECK(ramie_file_open(&file, ".", O_RDWR | O_TMPFILE, 0600, RAMIE_FOREVER) == 0);
    BENCH_CHECK(ramie_write(file, block, LARGE, RAMIE_FOREVER) == LARGE);
    BENCH_CHECK(ramie_socket_pair(stream_ends, SOCK_STREAM) == 0);
    BENCH_CHECK(ramie_listen(&listener, "127.0.0.1:0", NULL) == 0);
    BENCH_CHECK(ramie_local_address(listener, &address) == 0);

    for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++) {
        if (!bench_wanted(call->name))
            continue;
        int64_t times = bench_share(bench_integer(size), call->slowness[!ramie_in_fiber()]);
        int64_t start = bench_now();
        for (int64_t i = 0; i < times; i++)
            call->once(i);
        bench_report_time(call->name, start, times);
    }
    return NULL;
}

#endif
