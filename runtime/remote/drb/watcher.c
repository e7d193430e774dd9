/* Rinda's notify, and the watcher that it returns.
 *
 * Invariant: once a watcher has ended, its clients get the events that were queued, then ['close']
 * exactly once, and then Rinda::RequestExpiredError. */
#include "remote/drb/classes.h"
#include "remote/drb/request.h"

#include <math.h>

enum {
    CAPACITY = 1 << 20
};

static const struct {
    ramie_change change;
    const char *name;
} events[] = {{RAMIE_WRITTEN, "write"}, {RAMIE_TAKEN, "take"}, {RAMIE_LAPSED, "delete"}};

typedef struct watcher {
    ramie_drb_entry entry;
    ramie_drb_arena arena; /* the template outlives the request */
    ramie_drb_template template;
    unsigned changes;
    ramie_watcher *notices;
    _Atomic bool has_closed; /* a client has been given ['close'] */
} watcher;

static void stop(ramie_drb_entry *entry)
{
    ramie_watcher_close(((watcher *)entry)->notices);
}

static void destroy(ramie_drb_entry *entry)
{
    watcher *self = (watcher *)entry;
    ramie_watcher_free(self->notices);
    ramie_drb_template_free(&self->template);
    ramie_drb_arena_free(&self->arena);
}

/* The event is itself a pattern, which each name is tried against. */
static int choose_changes(ramie_drb_arena *arena, ramie_ruby *event, unsigned *changes)
{
    ramie_drb_template template;
    int error = ramie_drb_template_make_element(&template, arena, event);
    *changes = 0;
    for (size_t i = 0; i < RAMIE_COUNT_OF(events) && !error; i++)
        if (ramie_value_matches(ramie_string(events[i].name), template.pattern))
            *changes |= events[i].change;
    ramie_drb_template_free(&template);
    return error;
}

static int watch(ramie_fields pattern, void *context)
{
    watcher *self = context;
    ramie_value nothing = ramie_double(NAN);
    /* A watcher of no events still closes. */
    if (!self->changes)
        pattern = ramie_list(&nothing, 1);
    return ramie_space_watch(self->entry.registry->service->space, pattern,
                             self->changes ? self->changes : RAMIE_LAPSED, CAPACITY,
                             &self->notices);
}

static int start(watcher *self, ramie_drb_request *request)
{
    ramie_drb_session *session = request->session;
    ramie_drb_term term;
    ramie_drb_remote renewer;
    ramie_drb_frame template;
    int error = ramie_drb_obtain_tuple(request, &request->arguments[1]);
    if (!error)
        error = ramie_drb_term_of(&session->line, &request->arena, request->arguments[2].object,
                                  &term, &renewer);
    if (!error)
        error = choose_changes(&request->arena, request->arguments[0].object, &self->changes);
    if (error)
        return error;
    ramie_marshal copy = {.arena = &self->arena};
    ramie_marshal_raw(&copy, request->arguments[1].stream.as.text,
                      request->arguments[1].stream.size);
    error = ramie_drb_make_frame(&copy, &template);
    if (!error)
        error =
            ramie_drb_with_template(&self->template, &self->arena, template.object, watch, self);
    if (!error)
        error = ramie_drb_entry_renew(&self->entry, &term, &renewer, &session->line.requester);
    return error ? error : ramie_drb_register(&self->entry);
}

int ramie_drb_notify(ramie_drb_request *request)
{
    ramie_drb_registry *registry = request->session->registry;
    watcher *self = (watcher *)ramie_drb_entry_new(registry, RAMIE_DRB_WATCHER,
                                                   ramie_drb_new_key(registry), sizeof *self);
    if (!self)
        return -ENOMEM;
    self->entry.stop = stop;
    self->entry.destroy = destroy;
    self->arena = ramie_drb_arena_for(registry->service);
    int error = start(self, request);
    ramie_drb_ticket ticket = ramie_drb_ticket_of(&self->entry);
    if (error)
        ramie_drb_entry_abandon(&self->entry);
    else
        ramie_drb_write_reference(ramie_drb_result(request), request->session, &ticket,
                                  ramie_nil());
    ramie_drb_entry_release(&self->entry);
    return error;
}

/* Waits for an event. ['close'] is a notice with no tuple. */
static int next_event(watcher *self, ramie_drb_session *session, ramie_notice *notice)
{
    *notice = (ramie_notice){};
    int result = ramie_watcher_next(self->notices, notice, RAMIE_NOWAIT);
    if (result == -ETIMEDOUT) {
        ramie_case cases[3] = {ramie_case_notice(self->notices, notice),
                               ramie_case_event(&self->template.has_failed)};
        int chosen = ramie_drb_select(session, cases, RAMIE_COUNT_OF(cases));
        if (chosen != 0)
            return chosen < 0 ? chosen : ramie_drb_template_trouble(&self->template);
        result = cases[0].result;
    }
    /* Relaxed: it only picks the one client. */
    if (result == -EPIPE)
        return ramie_exchange(&self->has_closed, true, relaxed) ? RAMIE_DRB_EXPIRED : 0;
    return result == 0 && notice->change == RAMIE_MISSED ? RAMIE_DRB_MISSED : result;
}

/* Frees the notice's tuple. */
static void write_event(ramie_marshal *out, const ramie_notice *notice)
{
    const char *name = "close";
    for (size_t i = 0; i < RAMIE_COUNT_OF(events) && notice->tuple; i++)
        if (events[i].change == notice->change)
            name = events[i].name;
    out->arena->allowance = SIZE_MAX / 2;
    ramie_marshal_open(out, RAMIE_RUBY_ARRAY);
    ramie_marshal_count(out, notice->tuple ? 2 : 1);
    ramie_marshal_value(out, ramie_string(name));
    if (notice->tuple)
        ramie_marshal_tuple(out, notice->tuple);
    ramie_tuple_free(notice->tuple);
}

int ramie_drb_pop(ramie_drb_request *request)
{
    ramie_notice notice;
    int error = next_event((watcher *)request->entry, request->session, &notice);
    if (!error)
        write_event(ramie_drb_result(request), &notice);
    return error;
}

/* Returns 1 to go on. As in Rinda, a StandardError in the block just ends the loop. */
static int yield_event(ramie_drb_request *request, const ramie_drb_remote *block,
                       const ramie_notice *notice)
{
    ramie_drb_arena arena = ramie_drb_arena_for(request->arena.service);
    ramie_drb_message call = ramie_drb_begin_call(&arena, block, "call", 1);
    write_event(ramie_drb_add_frame(&call), notice);
    ramie_drb_add_no_block(&call);
    ramie_drb_frame outcome;
    int result = ramie_drb_call(&request->session->line, block, &call, &outcome, RAMIE_FOREVER);
    if (result == 0)
        result = 1;
    else if (ramie_drb_broke(request, result, &outcome))
        result = 0;
    else if (result == RAMIE_DRB_RAISED && !ramie_ruby_escapes_rescue(outcome.object))
        result = ramie_drb_answer(request, ramie_nil());
    else
        result = ramie_drb_relay(request, result, &outcome);
    ramie_drb_arena_free(&arena);
    return result;
}

int ramie_drb_each(ramie_drb_request *request)
{
    if (!ramie_ruby_is_true(request->block.object))
        return RAMIE_DRB_NO_BLOCK;
    ramie_drb_remote block;
    int result = ramie_drb_remote_of(&request->arena, request->block.object, &block);
    if (result)
        return result;
    do {
        ramie_notice notice;
        result = next_event((watcher *)request->entry, request->session, &notice);
        if (result == 0)
            result = yield_event(request, &block, &notice);
        else if (result == RAMIE_DRB_EXPIRED)
            result = ramie_drb_answer(request, ramie_nil());
    } while (result > 0);
    (void)ramie_drb_entry_cancel(request->entry);
    return result;
}
