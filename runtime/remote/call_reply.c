/* The parts of replies that commands share. */
#include "remote/call.h"
#include "remote/json.h"
#include "remote/packed.h"

/* A deferred call that has been cancelled still owes its reply. */
void ramie_call_take_turn(ramie_call *call)
{
    ramie_shield_begin();
    ramie_mutex_lock(&call->session->turn);
    call->has_turn = true;
}

void ramie_call_give_turn(ramie_call *call)
{
    call->has_turn = false;
    ramie_mutex_unlock(&call->session->turn);
    ramie_shield_end();
}

int ramie_call_reply_ok(ramie_call *call, int result)
{
    if (result == 0)
        ramie_output_text(ramie_call_reply(call), "+OK\r\n");
    return result;
}

int ramie_call_reply_integer(ramie_call *call, int64_t integer)
{
    if (integer == 1)
        ramie_output_text(ramie_call_reply(call), ":1\r\n");
    else
        ramie_resp_line(ramie_call_reply(call), ':', integer);
    return 0;
}

static bool end_bulk(ramie_session *session, size_t start, int result)
{
    if (result < 0) {
        session->replies.size = start;
        ramie_resp_error(&session->replies, result, ramie_error_text(result));
        return false;
    }
    ramie_resp_end_bulk(&session->replies, start);
    if (session->replies.size >= RAMIE_SMALL_BUFFER)
        ramie_session_flush(session, true);
    return true;
}

bool ramie_call_put_fields(ramie_call *call, ramie_fields fields)
{
    ramie_output *output = &call->session->replies;
    size_t start = ramie_resp_begin_bulk(output);
    return end_bulk(call->session, start,
                    call->session->packed ? ramie_pack(output, fields, NULL, 0)
                                          : ramie_json_print(output, fields));
}

bool ramie_call_put_tuple(ramie_call *call, const ramie_tuple *tuple, bool with_attachment)
{
    if (!with_attachment && !call->session->packed)
        return ramie_call_put_fields(call, ramie_tuple_fields(tuple));
    ramie_output *output = &call->session->replies;
    size_t start = ramie_resp_begin_bulk(output);
    return end_bulk(call->session, start,
                    call->session->packed ? ramie_pack_tuple(output, tuple)
                                          : ramie_json_print_whole(output, tuple));
}

static size_t weigh(ramie_value value)
{
    if (value.kind != RAMIE_KIND_LIST && value.kind != RAMIE_KIND_MAP)
        return 1 + (value.kind >= RAMIE_KIND_STRING ? (size_t)value.size : 0);
    size_t weight = 1;
    for (size_t i = 0; i < (size_t)value.size << (value.kind == RAMIE_KIND_MAP); i++)
        weight += weigh(value.as.items[i]);
    return weight;
}

int ramie_call_afford(ramie_call *call, ramie_tuple *const *tuples, size_t count)
{
    if (ramie_likely(!ramie_service_is_overdrawn(call->session->service)))
        return 0;
    size_t weight = 0;
    for (size_t i = 0; i < count && weight <= RAMIE_SMALL_BUFFER; i++)
        weight += weigh(ramie_tuple_fields(tuples[i])) + ramie_tuple_attachment(tuples[i]).size;
    return weight <= RAMIE_SMALL_BUFFER ? 0 : -ENOBUFS;
}
