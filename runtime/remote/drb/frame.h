/* DRb's frames: four bytes of size, big-endian, and then one Marshal stream.
 *
 *   request   the receiver's id, the method's name, the count of arguments, each one, the block
 *   reply     true and the result, or false and an exception, after which both sides close */
#pragma once

#include "remote/drb/marshal.h"

#include <ramie/stream.h>

/* How long a client may keep a reply or a call-back waiting. */
#define RAMIE_DRB_PATIENCE (30 * RAMIE_SECOND)

typedef struct ramie_drb_frame {
    ramie_value stream; /* a blob */
    ramie_ruby *object;
} ramie_drb_frame;

/* Reads a frame into the arena, whose allowance grows with it, and takes its size off `*room`.
 * Returns -EMSGSIZE, or an error of the stream or of ramie_marshal_read(). */
int ramie_drb_read_frame(ramie_stream *input, ramie_drb_arena *arena, size_t *room,
                         ramie_drb_frame *frame, ramie_time deadline);

/* Makes `frame` of the one stream in `out`, which it frees. */
int ramie_drb_make_frame(ramie_marshal *out, ramie_drb_frame *frame);

/* Frames on their way out. Ready once `out.arena` is set and the rest zeroed. */
typedef struct ramie_drb_message {
    ramie_marshal out;
    size_t frame_start; /* where the last one's stream begins, or 0 */
} ramie_drb_message;

/* Starts the next frame, and returns the writer for its object. */
ramie_marshal *ramie_drb_add_frame(ramie_drb_message *message);

/* Adds a frame that holds `stream`. */
void ramie_drb_add_stream(ramie_drb_message *message, ramie_value stream);

/* Drops what it holds, and starts a reply. The result or the exception is the next frame. */
void ramie_drb_begin_reply(ramie_drb_message *message, bool succeeded);

/* RAMIE_DRB_PATIENCE, and more for a large message. */
int64_t ramie_drb_patience_for(const ramie_drb_message *message);

/* Returns 0 once all is written, else the writer's error or the socket's. It can be sent again. */
int ramie_drb_send(ramie_drb_message *message, ramie_io connection, ramie_time deadline);

static inline void ramie_drb_message_free(ramie_drb_message *message)
{
    ramie_output_free(&message->out.bytes);
}
