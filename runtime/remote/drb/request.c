#include "remote/drb/request.h"

#include <poll.h>

ramie_marshal *ramie_drb_result(ramie_drb_request *request)
{
    /* Whatever the space holds must be able to leave it; only the service's limit applies. */
    request->arena.allowance = SIZE_MAX / 2;
    ramie_drb_begin_reply(&request->reply, true);
    return ramie_drb_add_frame(&request->reply);
}

int ramie_drb_answer(ramie_drb_request *request, ramie_value result)
{
    ramie_marshal_value(ramie_drb_result(request), result);
    return 0;
}

int ramie_drb_relay(ramie_drb_request *request, int error, const ramie_drb_frame *outcome)
{
    if (error == RAMIE_DRB_RAISED) {
        ramie_drb_begin_reply(&request->reply, false);
        ramie_drb_add_stream(&request->reply, outcome->stream);
    }
    return error;
}

bool ramie_drb_broke(ramie_drb_request *request, int error, const ramie_drb_frame *outcome)
{
    if (error != RAMIE_DRB_RAISED ||
        !ramie_ruby_is(outcome->object, RAMIE_RUBY_OBJECT, "LocalJumpError") ||
        !ramie_ruby_spells(ramie_ruby_field(outcome->object, "@reason"), RAMIE_RUBY_SYMBOL,
                           "break"))
        return false;
    ramie_ruby *value = ramie_ruby_field(outcome->object, "@exit_value");
    ramie_marshal_object(ramie_drb_result(request),
                         value ? value : &(ramie_ruby){.type = RAMIE_RUBY_NIL});
    return true;
}

void ramie_drb_write_reference(ramie_marshal *out, const ramie_drb_session *session,
                               const ramie_drb_ticket *ticket, ramie_value rest)
{
    ramie_marshal pair = {.arena = out->arena};
    ramie_marshal_begin(&pair);
    ramie_marshal_open(&pair, RAMIE_RUBY_ARRAY);
    ramie_marshal_count(&pair, 2);
    ramie_marshal_text(&pair, RAMIE_RUBY_STRING, RAMIE_RUBY_BINARY, session->uri,
                       strlen(session->uri));
    ramie_marshal_open(&pair, RAMIE_RUBY_STRING);
    ramie_marshal_count(&pair, (int64_t)(sizeof *ticket + rest.size));
    ramie_marshal_raw(&pair, ticket, sizeof *ticket);
    ramie_marshal_raw(&pair, rest.as.text, rest.size);
    out->error = out->error ? out->error : pair.error;
    ramie_marshal_dumped(out, "DRb::DRbObject", pair.bytes.data, pair.bytes.size);
    ramie_output_free(&pair.bytes);
}

int ramie_drb_with_template(ramie_drb_template *template, ramie_drb_arena *arena,
                            ramie_ruby *object, int (*use)(ramie_fields pattern, void *context),
                            void *context)
{
    int result = ramie_drb_template_make(template, arena, object, false);
    if (result == 0)
        result = use(template->pattern, context);
    if (result != -ENOTSUP)
        return result;
    ramie_drb_template_free(template);
    result = ramie_drb_template_make(template, arena, object, true);
    return result ? result : use(template->pattern, context);
}

int ramie_drb_select(ramie_drb_session *session, ramie_case *cases, size_t count)
{
    ramie_stream *input = &session->input;
    for (;;) {
        cases[count - 1] = ramie_case_io(input->io, POLLIN);
        int chosen = ramie_select(cases, count, RAMIE_FOREVER);
        if (chosen != (int)count - 1)
            return chosen;
        /* Ruby sends nothing while it waits; what another client sends is kept for later. */
        ssize_t result =
            ramie_stream_peek(input, &(char *){}, ramie_stream_buffered(input) + 1, RAMIE_NOWAIT);
        if (result < 0 && result != -ETIMEDOUT)
            return RAMIE_DRB_HUNG_UP;
    }
}

typedef struct errand {
    int (*wait)(void *);
    void *context;
    int result;
} errand;

static void *run_errand(void *argument)
{
    errand *self = argument;
    self->result = self->wait(self->context);
    return NULL;
}

/* A fiber, and not a case of select, because a connected space has no cases. */
int ramie_drb_attend(ramie_drb_session *session, int (*wait)(void *), void *context,
                     ramie_event *event, ramie_event *other_event)
{
    errand task = {wait, context, -ENOMEM};
    ramie_fiber *fiber;
    int error = ramie_spawn(&fiber, run_errand, &task);
    if (error)
        return error;
    ramie_case cases[4] = {ramie_case_join(fiber, NULL)};
    if (event)
        cases[1] = ramie_case_event(event);
    if (other_event)
        cases[2] = ramie_case_event(other_event);
    int chosen = ramie_drb_select(session, cases, RAMIE_COUNT_OF(cases));
    if (chosen == 0)
        return task.result;
    ramie_cancel_and_join(fiber, NULL);
    return task.result != -ECANCELED ? task.result : chosen < 0 ? chosen : -EINTR;
}

int ramie_drb_settle(ramie_space *space, ramie_id lease, bool delivered)
{
    ramie_shield_begin();
    int error =
        delivered ? ramie_space_acknowledge(space, lease) : ramie_space_unlease(space, lease);
    ramie_shield_end();
    return error;
}
