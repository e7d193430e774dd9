/* Calls on a client's objects: ports, blocks, renewers and tuples sent by reference. */
#pragma once

#include "remote/drb/frame.h"

#include <ramie/socket.h>

/* An object in the client's own DRb service. The host of its URI is never used. */
typedef struct ramie_drb_remote {
    uint16_t port;
    ramie_value id; /* a Marshal stream */
} ramie_drb_remote;

/* The way back to one client, which keeps its last connection. Ready once the first two fields are
 * set and the rest zeroed. */
typedef struct ramie_drb_line {
    ramie_service *service;
    ramie_address requester;
    uint16_t port; /* of `stream`, or 0 if that is closed */
    ramie_stream stream;
} ramie_drb_line;

static inline bool ramie_drb_is_reference(const ramie_ruby *object)
{
    return ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "DRb::DRbObject");
}

/* Returns RAMIE_DRB_BAD_URI unless it is a reference with a druby:// URI, or the arena's error. */
int ramie_drb_remote_of(ramie_drb_arena *arena, const ramie_ruby *object, ramie_drb_remote *remote);

/* Starts a request. The caller adds a frame for each argument, and then one for the block. */
ramie_drb_message ramie_drb_begin_call(ramie_drb_arena *arena, const ramie_drb_remote *remote,
                                       const char *method, int arguments);

void ramie_drb_add_no_block(ramie_drb_message *message);

/* Sends and frees the request, and reads the reply into its arena. Returns 0 and the result,
 * RAMIE_DRB_RAISED and the exception, RAMIE_DRB_UNREACHABLE, -ECANCELED, or what is wrong with
 * either message. */
int ramie_drb_call(ramie_drb_line *line, const ramie_drb_remote *remote, ramie_drb_message *message,
                   ramie_drb_frame *result, ramie_time deadline);

/* A whole call, within RAMIE_DRB_PATIENCE, whose arguments are the items of a list. */
int ramie_drb_ask(ramie_drb_line *line, ramie_drb_arena *arena, const ramie_drb_remote *remote,
                  const char *method, ramie_value arguments, ramie_drb_frame *result);

/* The line can be used again. */
void ramie_drb_hang_up(ramie_drb_line *line);
