/* Tuples sent by reference. DRb sends a whole argument that way if Marshal refuses any part of it,
 * and it is then copied element by element, by the calls that Rinda makes. */
#include "remote/drb/request.h"

#include <endian.h>

/* The block that a Hash's `each` is given. Its entry's lock guards the rest. */
typedef struct collector {
    ramie_drb_entry entry;
    ramie_marshal *out; /* NULL once `each` has returned */
    uint32_t pairs;
} collector;

static int too_large(const ramie_marshal *out, size_t count)
{
    if (out->error)
        return out->error;
    if (out->bytes.size > out->arena->service->options.max_frame)
        return -EMSGSIZE;
    return count > RAMIE_MAX_FIELDS ? -E2BIG : 0;
}

int ramie_drb_collect(ramie_drb_request *request)
{
    ramie_ruby *pair[2] = {request->arguments[0].object, request->arguments[1].object};
    if (request->count == 1) {
        ramie_ruby *array = pair[0];
        int error = 0;
        if (ramie_ruby_is(array, RAMIE_RUBY_DUMPED, "DRb::DRbArray"))
            error = ramie_marshal_read(&request->arena, array->as.bytes, array->size, &array);
        if (error || array->type != RAMIE_RUBY_ARRAY || array->size != 2)
            return error ? error : RAMIE_DRB_BAD_KEY;
        memcpy(pair, array->as.items, sizeof pair);
    }
    collector *self = (collector *)request->entry;
    int error = RAMIE_DRB_NO_OBJECT;
    ramie_mutex_lock(&self->entry.lock);
    if (self->out && !(error = too_large(self->out, self->pairs))) {
        ramie_marshal_object(self->out, pair[0]);
        ramie_marshal_object(self->out, pair[1]);
        self->pairs++;
    }
    ramie_mutex_unlock(&self->entry.lock);
    return error ? error : ramie_drb_answer(request, ramie_nil());
}

static int call_each(ramie_drb_request *request, const ramie_drb_remote *hash, collector *block)
{
    /* Not the request's arena, which the block's calls are using from other fibers. */
    ramie_drb_arena arena = ramie_drb_arena_for(request->arena.service);
    ramie_drb_ticket ticket = ramie_drb_ticket_of(&block->entry);
    ramie_drb_message call = ramie_drb_begin_call(&arena, hash, "each", 0);
    ramie_drb_write_reference(ramie_drb_add_frame(&call), request->session, &ticket, ramie_nil());
    ramie_drb_frame outcome;
    int error = ramie_drb_call(&request->session->line, hash, &call, &outcome, RAMIE_FOREVER);
    ramie_mutex_lock(&block->entry.lock);
    block->out = NULL;
    ramie_mutex_unlock(&block->entry.lock);
    error = ramie_drb_relay(request, error, &outcome);
    ramie_drb_arena_free(&arena);
    return error;
}

static int copy_hash(ramie_drb_request *request, const ramie_drb_remote *hash, ramie_marshal *out)
{
    ramie_drb_registry *registry = request->session->registry;
    collector *block = (collector *)ramie_drb_entry_new(registry, RAMIE_DRB_COLLECTOR,
                                                        ramie_drb_new_key(registry), sizeof *block);
    if (!block)
        return -ENOMEM;
    /* The count is not known yet, so it gets the widest form. */
    ramie_marshal_open(out, RAMIE_RUBY_HASH);
    ramie_marshal_raw(out, "\4\0\0\0\0", 1 + sizeof block->pairs);
    size_t count_end = out->bytes.size;
    block->out = out;
    int error = ramie_drb_register(&block->entry);
    if (!error) {
        error = call_each(request, hash, block);
        ramie_drb_unregister(&block->entry);
    }
    uint32_t count = htole32(block->pairs);
    if (!out->error)
        memcpy(out->bytes.data + count_end - sizeof count, &count, sizeof count);
    ramie_drb_entry_release(&block->entry);
    return error;
}

static int ask(ramie_drb_request *request, const ramie_drb_remote *remote, const char *method,
               ramie_value arguments, ramie_drb_frame *result)
{
    int error =
        ramie_drb_ask(&request->session->line, &request->arena, remote, method, arguments, result);
    return ramie_drb_relay(request, error, result);
}

static int copy_array(ramie_drb_request *request, const ramie_drb_remote *array, ramie_marshal *out)
{
    ramie_drb_frame answer;
    int error = ask(request, array, "size", ramie_list(NULL, 0), &answer);
    if (error)
        return error;
    if (answer.object->type != RAMIE_RUBY_FIXNUM || answer.object->as.integer < 0)
        return RAMIE_DRB_NOT_A_TUPLE;
    int64_t size = answer.object->as.integer;
    ramie_marshal_open(out, RAMIE_RUBY_ARRAY);
    ramie_marshal_count(out, size);
    for (int64_t i = 0; i < size; i++) {
        if ((error = too_large(out, size)) ||
            (error = ask(request, array, "[]", RAMIE_TUPLE(i), &answer)))
            return error;
        ramie_marshal_object(out, answer.object);
    }
    return 0;
}

static int copy_remote(ramie_drb_request *request, const ramie_ruby *reference, ramie_marshal *out)
{
    ramie_drb_remote remote;
    ramie_drb_frame has_keys;
    int error = ramie_drb_remote_of(&request->arena, reference, &remote);
    if (!error)
        error = ask(request, &remote, "respond_to?",
                    RAMIE_TUPLE(ramie_symbol("keys"), ramie_boolean(false)), &has_keys);
    if (!error)
        error =
            (ramie_ruby_is_true(has_keys.object) ? copy_hash : copy_array)(request, &remote, out);
    return error ? error : too_large(out, 0);
}

int ramie_drb_obtain_tuple(ramie_drb_request *request, ramie_drb_frame *argument)
{
    bool is_remote = ramie_drb_is_reference(argument->object);
    int result = is_remote ? 1 : ramie_ruby_unwrap_tuple(&request->arena, &argument->object);
    if (result <= 0)
        return result;
    ramie_marshal out = {.arena = &request->arena};
    ramie_marshal_begin(&out);
    if (!is_remote) {
        ramie_marshal_object(&out, argument->object);
    } else if ((result = copy_remote(request, argument->object, &out))) {
        ramie_output_free(&out.bytes);
        return result;
    }
    return ramie_drb_make_frame(&out, argument);
}
