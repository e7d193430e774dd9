/* The methods of Rinda's entries: of a written tuple, a waiting call and a watcher. */
#include "remote/drb/request.h"

int ramie_drb_cancel(ramie_drb_request *request)
{
    int error = ramie_drb_entry_cancel(request->entry);
    return error ? error : ramie_drb_answer(request, ramie_boolean(true));
}

typedef struct state {
    bool is_canceled, is_expired;
    ramie_drb_term term;
} state;

static state state_of(ramie_drb_entry *entry)
{
    ramie_mutex_lock(&entry->lock);
    state now = {entry->is_canceled, ramie_drb_entry_has_expired(entry), entry->term};
    ramie_mutex_unlock(&entry->lock);
    return now;
}

int ramie_drb_is_canceled(ramie_drb_request *request)
{
    return ramie_drb_answer(request, ramie_boolean(state_of(request->entry).is_canceled));
}

int ramie_drb_is_expired(ramie_drb_request *request)
{
    return ramie_drb_answer(request, ramie_boolean(state_of(request->entry).is_expired));
}

int ramie_drb_is_alive(ramie_drb_request *request)
{
    state now = state_of(request->entry);
    return ramie_drb_answer(request, ramie_boolean(!now.is_canceled && !now.is_expired));
}

int ramie_drb_expires(ramie_drb_request *request)
{
    ramie_drb_write_expiry(ramie_drb_result(request), state_of(request->entry).term);
    return 0;
}

int ramie_drb_renew(ramie_drb_request *request)
{
    ramie_drb_line *line = &request->session->line;
    ramie_drb_term term;
    ramie_drb_remote renewer;
    int error =
        ramie_drb_term_of(line, &request->arena, request->arguments[0].object, &term, &renewer);
    if (!error)
        error = ramie_drb_entry_renew(request->entry, &term, &renewer, &line->requester);
    if (!error)
        ramie_drb_write_expiry(ramie_drb_result(request), term);
    return error;
}

/* The space finds no tuple by its id, so a large one is sought by its length and hash. */
static int find_large_tuple(ramie_drb_request *request, ramie_drb_frame *frame)
{
    const ramie_drb_ticket *ticket = &request->ticket;
    size_t length = ticket->length <= RAMIE_MAX_FIELDS ? ticket->length : 0;
    ramie_value *fields = ramie_drb_allocate(&request->arena, length * sizeof *fields);
    if (!fields)
        return -ENOMEM;
    for (size_t i = 0; i < length; i++)
        fields[i] = RAMIE_ANY;
    ramie_tuple **tuples;
    int64_t count = ramie_space_read_all(request->session->space,
                                         length ? ramie_list(fields, length) : RAMIE_ANY, &tuples);
    if (count < 0)
        return (int)count;
    int error = RAMIE_DRB_NO_OBJECT;
    for (int64_t i = 0; i < count && error == RAMIE_DRB_NO_OBJECT; i++) {
        if (ramie_value_hash(ramie_tuple_fields(tuples[i]), ticket->nonce) != ticket->hash)
            continue;
        ramie_marshal out = {.arena = &request->arena};
        request->arena.allowance = SIZE_MAX / 2;
        ramie_marshal_begin(&out);
        ramie_marshal_tuple(&out, tuples[i]);
        error = ramie_drb_make_frame(&out, frame);
    }
    ramie_tuples_free(tuples, count);
    return error;
}

/* Gives an Array or a Hash. */
static int tuple_of(ramie_drb_request *request, ramie_ruby **tuple)
{
    ramie_drb_frame frame = {request->ticket_rest, NULL};
    int result = frame.stream.size ? ramie_marshal_read(&request->arena, frame.stream.as.text,
                                                        frame.stream.size, &frame.object)
                                   : find_large_tuple(request, &frame);
    if (result == 0)
        result = ramie_ruby_unwrap_tuple(&request->arena, &frame.object);
    *tuple = frame.object;
    return result < 0 ? result : frame.object ? 0 : RAMIE_DRB_NO_OBJECT;
}

int ramie_drb_value(ramie_drb_request *request)
{
    ramie_ruby *tuple;
    int error = tuple_of(request, &tuple);
    if (!error)
        ramie_marshal_object(ramie_drb_result(request), tuple);
    return error;
}

int ramie_drb_size(ramie_drb_request *request)
{
    ramie_ruby *tuple;
    int error = tuple_of(request, &tuple);
    if (error)
        return error;
    return ramie_drb_answer(request, ramie_integer(tuple->size / (1 + ramie_ruby_is_hash(tuple))));
}

static int look_up(const ramie_ruby *tuple, const ramie_ruby *key, ramie_ruby **found)
{
    if (tuple->type == RAMIE_RUBY_ARRAY) {
        if (key->type != RAMIE_RUBY_FIXNUM)
            return RAMIE_DRB_BAD_INDEX;
        uint64_t index = key->as.integer + (key->as.integer < 0 ? tuple->size : 0);
        *found = index < tuple->size ? tuple->as.items[index] : NULL;
        return *found ? 0 : RAMIE_DRB_NO_INDEX;
    }
    for (size_t i = 0; i + 1 < tuple->size && key->type == RAMIE_RUBY_STRING; i += 2) {
        const ramie_ruby *name = tuple->as.items[i];
        if (name->type == RAMIE_RUBY_STRING && name->size == key->size &&
            memcmp(name->as.bytes, key->as.bytes, key->size) == 0) {
            *found = tuple->as.items[i + 1];
            return 0;
        }
    }
    return RAMIE_DRB_NO_KEY;
}

int ramie_drb_fetch(ramie_drb_request *request)
{
    ramie_ruby *tuple, *found = NULL;
    int error = tuple_of(request, &tuple);
    if (!error)
        error = look_up(tuple, request->arguments[0].object, &found);
    if (!error)
        ramie_marshal_object(ramie_drb_result(request), found);
    return error;
}

int ramie_drb_element(ramie_drb_request *request)
{
    int error = ramie_drb_fetch(request);
    if (error == RAMIE_DRB_NO_INDEX || error == RAMIE_DRB_NO_KEY)
        return ramie_drb_answer(request, ramie_nil());
    return error;
}
