/* Rinda's write. Invariant: a call that raises has stored nothing. */
#include "remote/drb/request.h"

enum {
    /* A larger tuple does not travel back in its entry's ticket. */
    LARGEST_ECHO = 8 * 1024
};

typedef struct writing {
    ramie_space *space;
    ramie_fields fields;
    ramie_write_options options;
} writing;

static int wait_for_room(void *context)
{
    writing *self = context;
    return ramie_space_write_with(self->space, self->fields, &self->options, RAMIE_FOREVER);
}

/* The term starts once the tuple is stored. */
static int store(ramie_drb_session *session, writing *self, ramie_drb_ticket *ticket)
{
    int error = ramie_space_write_with(self->space, self->fields, &self->options, RAMIE_NOWAIT);
    if (error != -ETIMEDOUT)
        return error;
    error = ramie_drb_attend(session, wait_for_room, self, NULL, NULL);
    if (self->options.lifetime > 0) {
        int64_t delay = ramie_now() - ticket->born;
        ticket->term.deadline += delay;
        ticket->term.expires += delay;
    }
    return error;
}

static int start_renewing(ramie_drb_session *session, const ramie_drb_ticket *ticket,
                          const ramie_drb_remote *renewer)
{
    ramie_drb_entry *entry =
        ramie_drb_entry_new(session->registry, RAMIE_DRB_TUPLE, ticket->key, sizeof *entry);
    int error = entry ? ramie_drb_register(entry) : -ENOMEM;
    ramie_drb_term term = ticket->term;
    if (!error)
        error = ramie_drb_entry_renew(entry, &term, renewer, &session->line.requester);
    if (entry)
        ramie_drb_entry_release(entry);
    /* If it has been taken meanwhile, it needs no renewer and the write stands. */
    return error && ramie_space_cancel(session->space, ticket->key) == 0 ? error : 0;
}

int ramie_drb_write(ramie_drb_request *request)
{
    ramie_drb_session *session = request->session;
    ramie_drb_frame *tuple = &request->arguments[0];
    ramie_ruby_mapper mapper = {.arena = &request->arena};
    ramie_drb_ticket ticket = {.nonce = session->registry->nonce, .kind = RAMIE_DRB_TUPLE};
    writing self = {.space = session->space};
    ramie_drb_remote renewer;
    int error = ramie_drb_obtain_tuple(request, tuple);
    if (!error)
        error = ramie_ruby_to_fields(&mapper, tuple->object, &self.fields, ramie_ruby_to_value);
    if (!error)
        error = ramie_drb_term_of(&session->line, &request->arena, request->arguments[1].object,
                                  &ticket.term, &renewer);
    if (error)
        return error;

    int64_t lifetime = ramie_drb_lifetime(ticket.term, renewer.port);
    self.options = (ramie_write_options){
        .lifetime = lifetime == RAMIE_FOREVER ? 0 : lifetime,
        .id = lifetime > 0 ? &ticket.key : NULL,
        .attachment = mapper.has_forgotten ? tuple->stream.as.text : NULL,
        .attachment_size = mapper.has_forgotten ? tuple->stream.size : 0,
    };
    ticket.born = ramie_now();
    if (lifetime < 0)
        ticket.key = ramie_drb_new_key(session->registry);
    ramie_value echo = tuple->stream;
    if (echo.size > LARGEST_ECHO) {
        echo.size = 0;
        ticket.hash = ramie_value_hash(self.fields, ticket.nonce);
        ticket.length = self.fields.kind == RAMIE_KIND_LIST ? self.fields.size : 0;
    }
    /* The reply is paid for first, since afterwards it is too late to refuse. */
    if (!ramie_drb_charge(&request->arena, 3 * LARGEST_ECHO))
        return request->arena.error;
    request->arena.credit += 3 * LARGEST_ECHO;

    error = store(session, &self, &ticket);
    if (!error && renewer.port && lifetime > 0)
        error = start_renewing(session, &ticket, &renewer);
    if (!error)
        ramie_drb_write_reference(ramie_drb_result(request), session, &ticket, echo);
    return error;
}
