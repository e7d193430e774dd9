/* Rinda's take, move, read and read_all.
 *
 * Invariant: a take is a lease until its tuple has been handed over, to the port or in the reply,
 * and on any failure the tuple goes back. No lock is held meanwhile, so a slow taker holds up only
 * its own tuple. */
#include "remote/drb/request.h"

#include "sys/syscall.h"

#include <poll.h>

/* It outlasts a dial and a hand-over, which have their own deadlines. */
static const int64_t lease_time = 3 * RAMIE_DRB_PATIENCE;

typedef struct search {
    ramie_drb_request *request;
    bool takes;
    ramie_drb_template template;
    ramie_time deadline;
    ramie_drb_entry *handle; /* only with a block or a renewer, and then it keeps the time */
    bool has_waited;

    ramie_tuple *tuple;
    ramie_lease lease;
} search;

static int find(search *self, ramie_time deadline)
{
    ramie_space *space = self->request->session->space;
    ramie_fields pattern = self->template.pattern;
    return self->takes ? ramie_space_lease_tuple(space, pattern, lease_time, &self->lease,
                                                 &self->tuple, deadline)
                       : ramie_space_read_tuple(space, pattern, &self->tuple, deadline);
}

static int find_in_time(void *context)
{
    search *self = context;
    return find(self, self->handle ? RAMIE_FOREVER : self->deadline);
}

static int why_it_ended(search *self)
{
    if (ramie_event_is_set(&self->template.has_failed))
        return ramie_drb_template_trouble(&self->template);
    if (!self->handle)
        return RAMIE_DRB_EXPIRED;
    ramie_mutex_lock(&self->handle->lock);
    bool is_canceled = self->handle->is_canceled;
    ramie_mutex_unlock(&self->handle->lock);
    return is_canceled ? RAMIE_DRB_CANCELED : RAMIE_DRB_EXPIRED;
}

static int find_or_wait(ramie_fields, void *context)
{
    search *self = context;
    int error = find(self, RAMIE_NOWAIT);
    if (error != -ETIMEDOUT)
        return error;
    if ((error = ramie_drb_template_trouble(&self->template)))
        return error;
    ramie_event *ended = self->handle ? &self->handle->ended : NULL;
    if (ended ? ramie_event_is_set(ended) : self->deadline == RAMIE_NOWAIT)
        return why_it_ended(self);
    self->has_waited = true;
    error = ramie_drb_attend(self->request->session, find_in_time, self,
                             self->template.tests ? &self->template.has_failed : NULL, ended);
    return error == -ETIMEDOUT || error == -EINTR ? why_it_ended(self) : error;
}

static int make_handle(search *self, ramie_drb_term term, const ramie_drb_remote *renewer)
{
    ramie_drb_session *session = self->request->session;
    self->handle = ramie_drb_entry_new(session->registry, RAMIE_DRB_WAIT,
                                       ramie_drb_new_key(session->registry), sizeof *self->handle);
    if (!self->handle)
        return -ENOMEM;
    return ramie_drb_entry_renew(self->handle, &term, renewer, &session->line.requester);
}

/* Returns 1 if the block has given the call its result. */
static int yield_handle(search *self)
{
    ramie_drb_request *request = self->request;
    ramie_drb_remote block;
    int error = ramie_drb_remote_of(&request->arena, request->block.object, &block);
    if (!error)
        error = ramie_drb_register(self->handle);
    if (error)
        return error;
    ramie_drb_ticket ticket = ramie_drb_ticket_of(self->handle);
    ramie_drb_message call = ramie_drb_begin_call(&request->arena, &block, "call", 1);
    ramie_drb_write_reference(ramie_drb_add_frame(&call), request->session, &ticket, ramie_nil());
    ramie_drb_add_no_block(&call);
    ramie_drb_frame outcome;
    self->has_waited = true;
    error = ramie_drb_call(&request->session->line, &block, &call, &outcome, RAMIE_FOREVER);
    return ramie_drb_broke(request, error, &outcome) ? 1
                                                     : ramie_drb_relay(request, error, &outcome);
}

/* Returns the deadline for a hand-over, with the lease lengthened to match. */
static ramie_time allow_for(search *self, const ramie_drb_message *message)
{
    int64_t patience = ramie_drb_patience_for(message);
    if (self->takes && patience > RAMIE_DRB_PATIENCE + RAMIE_SECOND)
        (void)ramie_space_renew(self->request->session->space, self->lease.id,
                                lease_time + patience);
    return ramie_after(patience);
}

static int push(search *self, const ramie_drb_remote *port)
{
    ramie_drb_request *request = self->request;
    ramie_drb_answer(request, ramie_nil());
    ramie_drb_message call = ramie_drb_begin_call(&request->arena, port, "push", 1);
    ramie_marshal_tuple(ramie_drb_add_frame(&call), self->tuple);
    ramie_drb_add_no_block(&call);
    ramie_drb_frame outcome;
    int error =
        ramie_drb_call(&request->session->line, port, &call, &outcome, allow_for(self, &call));
    if (!error)
        error = request->reply.out.error;
    int unsettled = ramie_drb_settle(request->session->space, self->lease.id, !error);
    /* Only a lease that is known to be lost takes the tuple away from a client that has it. */
    if (!error && unsettled == -ESTALE)
        return RAMIE_DRB_UNREACHABLE;
    return ramie_drb_relay(request, error, &outcome);
}

/* Asks the kernel, since the reactor may not have heard yet. */
static bool has_hung_up(ramie_io connection)
{
    struct pollfd watch = {.fd = ramie_io_fd(connection), .events = POLLRDHUP};
    return ramie_syscall(ppoll, &watch, 1, &(struct timespec){}, NULL, 0) > 0;
}

static int reply_with_tuple(search *self)
{
    ramie_drb_request *request = self->request;
    request->lease = self->takes ? self->lease.id : 0;
    if (self->takes && self->has_waited && has_hung_up(request->session->input.io))
        return RAMIE_DRB_HUNG_UP;
    ramie_marshal_tuple(ramie_drb_result(request), self->tuple);
    allow_for(self, &request->reply);
    return 0;
}

/* `arguments` are the template and `sec`. */
static int run_search(ramie_drb_request *request, bool takes, const ramie_drb_remote *port,
                      ramie_drb_frame arguments[2])
{
    search self = {.request = request, .takes = takes};
    bool has_block = ramie_ruby_is_true(request->block.object);
    ramie_drb_term term;
    ramie_drb_remote renewer;
    int result = ramie_drb_obtain_tuple(request, &arguments[0]);
    if (!result)
        result = ramie_drb_term_of(&request->session->line, &request->arena, arguments[1].object,
                                   &term, &renewer);
    if (result)
        return result;
    self.deadline = term.deadline;
    if (has_block || renewer.port)
        result = make_handle(&self, term, &renewer);
    if (!result && has_block)
        result = yield_handle(&self);
    if (!result)
        result = ramie_drb_with_template(&self.template, &request->arena, arguments[0].object,
                                         find_or_wait, &self);
    if (!result)
        result = port ? push(&self, port) : reply_with_tuple(&self);
    ramie_tuple_free(self.tuple);
    ramie_drb_template_free(&self.template);
    if (self.handle) {
        ramie_drb_entry_abandon(self.handle);
        ramie_drb_entry_release(self.handle);
    }
    return result < 0 ? result : 0;
}

int ramie_drb_take(ramie_drb_request *request)
{
    return run_search(request, true, NULL, request->arguments);
}

int ramie_drb_read(ramie_drb_request *request)
{
    return run_search(request, false, NULL, request->arguments);
}

int ramie_drb_move(ramie_drb_request *request)
{
    if (!ramie_ruby_is_true(request->arguments[0].object))
        return run_search(request, true, NULL, request->arguments + 1);
    ramie_drb_remote port;
    int error = ramie_drb_remote_of(&request->arena, request->arguments[0].object, &port);
    return error ? error : run_search(request, true, &port, request->arguments + 1);
}

static int reply_with_all(ramie_fields pattern, void *context)
{
    ramie_drb_request *request = context;
    ramie_tuple **tuples;
    int64_t count = ramie_space_read_all(request->session->space, pattern, &tuples);
    if (count < 0)
        return (int)count;
    ramie_marshal *out = ramie_drb_result(request);
    ramie_marshal_open(out, RAMIE_RUBY_ARRAY);
    ramie_marshal_count(out, count);
    for (int64_t i = 0; i < count && !out->error; i++)
        ramie_marshal_tuple(out, tuples[i]);
    ramie_tuples_free(tuples, count);
    return 0;
}

int ramie_drb_read_all(ramie_drb_request *request)
{
    int error = ramie_drb_obtain_tuple(request, &request->arguments[0]);
    if (error)
        return error;
    ramie_drb_template template;
    error = ramie_drb_with_template(&template, &request->arena, request->arguments[0].object,
                                    reply_with_all, request);
    if (!error)
        error = ramie_drb_template_trouble(&template);
    ramie_drb_template_free(&template);
    return error;
}
