/* One call from a Ruby client, and what its methods share. */
#pragma once

#include "remote/drb/fault.h"
#include "remote/drb/registry.h"
#include "remote/drb/template.h"

/* The most that any method takes. */
#define RAMIE_DRB_ARGUMENTS 3

/* One connection. */
typedef struct ramie_drb_session {
    ramie_drb_registry *registry;
    ramie_space *space;
    ramie_stream input;
    ramie_drb_line line;
    const char *uri; /* at which this client reaches the server */
} ramie_drb_session;

typedef struct ramie_drb_request {
    ramie_drb_session *session;
    ramie_drb_arena arena;
    ramie_drb_frame receiver, method, block;
    ramie_drb_frame arguments[RAMIE_DRB_ARGUMENTS]; /* the object of one left out is NULL */
    size_t count;

    ramie_drb_entry *entry; /* the receiver, unless that is the space */
    ramie_drb_ticket ticket;
    ramie_value ticket_rest;

    ramie_drb_message reply;
    ramie_id lease; /* if not 0, it is acknowledged once the reply is sent, or else given back */
} ramie_drb_request;

/* A method writes its result and returns 0, or returns an error. After RAMIE_DRB_RAISED the reply
 * holds the exception already. */
typedef int ramie_drb_method(ramie_drb_request *request);

/* In write.c, search.c, watcher.c, copy.c and handle.c. */
ramie_drb_method ramie_drb_write;
ramie_drb_method ramie_drb_take, ramie_drb_move, ramie_drb_read, ramie_drb_read_all;
ramie_drb_method ramie_drb_notify, ramie_drb_pop, ramie_drb_each;
ramie_drb_method ramie_drb_collect;
ramie_drb_method ramie_drb_cancel, ramie_drb_is_canceled, ramie_drb_is_expired, ramie_drb_is_alive,
    ramie_drb_renew, ramie_drb_expires, ramie_drb_value, ramie_drb_element, ramie_drb_fetch,
    ramie_drb_size;

/* Starts a successful reply, and returns the writer for its result. */
ramie_marshal *ramie_drb_result(ramie_drb_request *request);

/* A whole reply; returns 0. */
int ramie_drb_answer(ramie_drb_request *request, ramie_value result);

/* Returns the error of a call-back, after making its exception the reply if it raised one. */
int ramie_drb_relay(ramie_drb_request *request, int error, const ramie_drb_frame *outcome);

/* If a block's call ended in `break`, makes its value the result. */
bool ramie_drb_broke(ramie_drb_request *request, int error, const ramie_drb_frame *outcome);

/* Writes a reference to the ticket's object as the next object of a stream. */
void ramie_drb_write_reference(ramie_marshal *out, const ramie_drb_session *session,
                               const ramie_drb_ticket *ticket, ramie_value rest);

/* Makes the argument an Array or Hash, copying it from the client if it came by reference. */
int ramie_drb_obtain_tuple(ramie_drb_request *request, ramie_drb_frame *argument);

/* Makes a template, and calls `use` with its pattern; again with a plain one, if the space answers
 * -ENOTSUP. Free the template whatever the result. */
int ramie_drb_with_template(ramie_drb_template *template, ramie_drb_arena *arena,
                            ramie_ruby *object, int (*use)(ramie_fields pattern, void *context),
                            void *context);

/* ramie_select() with no deadline, where the last case is left for the connection. Also returns
 * RAMIE_DRB_HUNG_UP. */
int ramie_drb_select(ramie_drb_session *session, ramie_case *cases, size_t count);

/* Calls wait(context), which returns 0 or an error, on a fiber of its own, and cancels that if the
 * client hangs up or an event is set; either event may be NULL. Returns 0 if it succeeded even so.
 * Else returns its error, RAMIE_DRB_HUNG_UP, or -EINTR for an event. */
int ramie_drb_attend(ramie_drb_session *session, int (*wait)(void *), void *context,
                     ramie_event *event, ramie_event *other_event);

/* Acknowledges a lease or gives it back, even if the caller is cancelled. */
int ramie_drb_settle(ramie_space *space, ramie_id lease, bool delivered);
