/* The commands that observe a space: watchers, which belong to their session, and statistics. */
#include "remote/call.h"
#include "remote/json.h"
#include "sys/memory.h"

#include <search.h>

typedef struct named_watcher {
    int64_t name; /* the key */
    ramie_watcher *watcher;
    ramie_service *service;
    size_t reserved; /* in the service, for its copy of the pattern */
    size_t users;    /* the session's table, and each NEXT in progress */
} named_watcher;

static void drop(void *node)
{
    named_watcher *named = node;
    if (--named->users > 0)
        return;
    ramie_watcher_free(named->watcher);
    ramie_service_unreserve(named->service, named->reserved);
    ramie_service_end_wait(named->service);
    ramie_free(named, sizeof *named);
}

void ramie_session_free_watchers(ramie_session *session)
{
    tdestroy(session->watchers, drop);
}

static int find_named(ramie_call *call, named_watcher **named)
{
    int64_t name;
    if (ramie_call_integer(call, 0, &name) < 0)
        return -EINVAL;
    named_watcher **node = tfind(&name, &call->session->watchers, ramie_compare_keys);
    if (!node)
        return ramie_fail(call->problem, -ESTALE, "this connection has no such watcher");
    *named = *node;
    return 0;
}

static int start_watching(ramie_call *call, named_watcher *named)
{
    ramie_fields pattern;
    int result = ramie_call_fields(call, 1, &pattern, NULL);
    if (result < 0)
        return result;
    size_t size = call->arguments[1].size;
    size_t weight = size > RAMIE_SMALL_REQUEST ? size + call->arena->held : 0;
    if (weight && !ramie_service_reserve(named->service, weight))
        return -ENOBUFS;
    named->reserved = weight;
    result =
        ramie_space_watch(call->space, pattern, call->changes ? call->changes : RAMIE_ALL_CHANGES,
                          call->capacity, &named->watcher);
    if (result < 0)
        return ramie_json_explain(result, true, call->problem);
    named_watcher **node = tsearch(named, &call->session->watchers, ramie_compare_keys);
    if (node && *node != named)
        return ramie_fail(call->problem, -EINVAL, "another watcher has this number");
    return node ? 0 : -ENOMEM;
}

static int notify(ramie_call *call)
{
    ramie_service *service = call->session->service;
    int64_t name;
    if (ramie_call_integer(call, 0, &name) < 0)
        return -EINVAL;
    if (!ramie_service_begin_wait(service))
        return ramie_fail(call->problem, -ENOBUFS,
                          "the server has its limit of %zu waiting calls and watchers",
                          service->options.max_waits);
    named_watcher *named = ramie_alloc(sizeof *named);
    if (!named) {
        ramie_service_end_wait(service);
        return -ENOMEM;
    }
    *named = (named_watcher){name, NULL, service, 0, 1};
    int result = start_watching(call, named);
    if (result < 0)
        drop(named);
    return ramie_call_reply_ok(call, result);
}

static int forget(ramie_call *call)
{
    named_watcher *named;
    int result = find_named(call, &named);
    if (result == 0) {
        tdelete(named, &call->session->watchers, ramie_compare_keys);
        ramie_watcher_close(named->watcher);
        drop(named);
    }
    return ramie_call_reply_ok(call, result);
}

static void put_notice(ramie_call *call, const ramie_notice *notice)
{
    ramie_output *output = &call->session->replies;
    ramie_resp_line(output, '*', 2);
    if (call->session->packed)
        ramie_resp_line(output, ':', notice->change);
    else
        ramie_resp_text(output, notice->change == RAMIE_WRITTEN  ? "write"
                                : notice->change == RAMIE_TAKEN  ? "take"
                                : notice->change == RAMIE_LAPSED ? "lapse"
                                                                 : "missed");
    if (notice->tuple)
        ramie_call_put_tuple(call, notice->tuple, false);
    else
        ramie_resp_line(output, ':', (int64_t)notice->missed);
    ramie_tuple_free(notice->tuple);
}

static int next(ramie_call *call)
{
    ramie_notice *notices = ramie_arena_alloc(call->arena, call->count * sizeof *notices);
    named_watcher *named;
    if (call->deferred)
        ramie_call_take_turn(call);
    int result = notices ? find_named(call, &named) : -ENOMEM;
    if (result < 0)
        return result;
    named->users++;
    if (call->deferred)
        ramie_call_give_turn(call);
    size_t count = 0;
    do
        result = ramie_watcher_next(named->watcher, &notices[count],
                                    count ? RAMIE_NOWAIT : call->deadline);
    while (result == 0 && ++count < call->count);
    if (call->deferred)
        ramie_call_take_turn(call);
    drop(named);
    if (count == 0)
        return result;
    ramie_output *output = ramie_call_reply(call);
    if (call->given & RAMIE_WITH_COUNT)
        ramie_resp_line(output, '*', (int64_t)count);
    for (size_t i = 0; i < count; i++)
        put_notice(call, &notices[i]);
    return 0;
}

/* The row of no particular head has no "head". The client relies on this order. */
static int collect_row(const ramie_head_stats *row, void *rows)
{
    ramie_fields fields =
        RAMIE_MAP("length", row->length, "map", ramie_boolean(row->is_map), "tuples", row->tuples,
                  "leases", row->leases, "waiters", row->waiters, "writes", row->writes, "takes",
                  row->takes, "head", row->head);
    if (row->head.kind == RAMIE_KIND_ANY || row->head.kind == RAMIE_KIND_POINTER)
        fields.size--;
    if (!ramie_output_room(rows, sizeof(ramie_tuple *)))
        return -ENOMEM;
    ramie_tuple *tuple;
    int result = ramie_tuple_new(&tuple, fields);
    if (result == 0)
        ramie_output_add(rows, &tuple, sizeof tuple);
    return result;
}

static int stats(ramie_call *call)
{
    ramie_output rows = {};
    int result = ramie_space_stats(call->space, collect_row, &rows);
    ramie_tuple **tuples = (ramie_tuple **)(void *)rows.data;
    size_t count = rows.size / sizeof *tuples;
    if (result == 0)
        ramie_resp_line(ramie_call_reply(call), '*', (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        if (result == 0)
            ramie_call_put_tuple(call, tuples[i], false);
        ramie_tuple_free(tuples[i]);
    }
    ramie_output_free(&rows);
    return result;
}

const ramie_verb ramie_watch_verbs[] = {
    {"NEXT", "watcher [TIMEOUT seconds] [COUNT n]", next, 1, 1,
     RAMIE_WITH_TIMEOUT | RAMIE_WITH_COUNT, RAMIE_VERB_NIL},
    {"NOTIFY", "watcher pattern [CHANGES write,take,lapse] [CAPACITY n]", notify, 2, 2,
     RAMIE_WITH_CHANGES | RAMIE_WITH_CAPACITY, RAMIE_VERB_INLINE},
    {"FORGET", "watcher", forget, 1, 1, 0, RAMIE_VERB_INLINE},
    {"STATS", "", stats, 0, 0, 0, 0},
    {},
};
