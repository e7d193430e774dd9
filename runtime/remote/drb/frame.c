/* Invariant: memory is taken for a frame only as its bytes arrive, never on the word of its size.
 */
#include "remote/drb/frame.h"

#include <endian.h>

enum {
    SMALL_FRAME = 16 * 1024,
    /* The most that a byte needs as objects and values, if nothing is shared. */
    ALLOWANCE_A_BYTE = 64,
    NS_A_BYTE = 10 * 1000
};

/* For each doubling of a large frame: a client that stalls must give the memory back. */
static const int64_t stall_limit = 10 * RAMIE_DRB_PATIENCE;

static int await_large_frame(ramie_stream *input, ramie_drb_arena *arena, size_t size)
{
    for (size_t held = 0; held < size;) {
        size_t step = held + SMALL_FRAME < size - held ? held + SMALL_FRAME : size - held;
        if (!ramie_drb_charge(arena, step))
            return arena->error;
        held += step;
        ssize_t result = ramie_stream_peek(input, &(char *){}, held, ramie_after(stall_limit));
        if (result < 0)
            return (int)result;
    }
    return 0;
}

int ramie_drb_read_frame(ramie_stream *input, ramie_drb_arena *arena, size_t *room,
                         ramie_drb_frame *frame, ramie_time deadline)
{
    char *bytes;
    uint32_t size;
    ssize_t result = ramie_stream_read_exact(input, &bytes, sizeof size, deadline);
    if (result < 0)
        return (int)result;
    memcpy(&size, bytes, sizeof size);
    size = be32toh(size);
    if (size > *room)
        return -EMSGSIZE;
    *room -= size;
    arena->allowance += (size_t)ALLOWANCE_A_BYTE * size;
    if (size > SMALL_FRAME) {
        input->limit = size;
        result = await_large_frame(input, arena, size);
        deadline = RAMIE_NOWAIT;
    }
    if (result >= 0)
        result = ramie_stream_read_exact(input, &bytes, size, deadline);
    if (result < 0)
        return (int)result;
    const char *copy = ramie_drb_copy(arena, bytes, size, size);
    if (!copy)
        return arena->error;
    frame->stream = ramie_blob(copy, size);
    return ramie_marshal_read(arena, copy, size, &frame->object);
}

int ramie_drb_make_frame(ramie_marshal *out, ramie_drb_frame *frame)
{
    int error = ramie_marshal_finish(out, &frame->stream);
    if (error)
        return error;
    out->arena->allowance += (size_t)ALLOWANCE_A_BYTE * frame->stream.size;
    return ramie_marshal_read(out->arena, frame->stream.as.text, frame->stream.size,
                              &frame->object);
}

static void end_frame(ramie_drb_message *message)
{
    ramie_marshal *out = &message->out;
    if (out->error || !message->frame_start)
        return;
    size_t size = out->bytes.size - message->frame_start;
    if (size > UINT32_MAX)
        out->error = -E2BIG;
    uint32_t header = htobe32((uint32_t)size);
    memcpy(out->bytes.data + message->frame_start - sizeof header, &header, sizeof header);
}

static void begin_frame(ramie_drb_message *message)
{
    end_frame(message);
    ramie_marshal_raw(&message->out, &(uint32_t){}, sizeof(uint32_t));
    message->frame_start = message->out.bytes.size;
}

ramie_marshal *ramie_drb_add_frame(ramie_drb_message *message)
{
    begin_frame(message);
    ramie_marshal_begin(&message->out);
    return &message->out;
}

void ramie_drb_add_stream(ramie_drb_message *message, ramie_value stream)
{
    begin_frame(message);
    ramie_marshal_raw(&message->out, stream.as.text, stream.size);
}

void ramie_drb_begin_reply(ramie_drb_message *message, bool succeeded)
{
    ramie_drb_message_free(message);
    *message = (ramie_drb_message){.out.arena = message->out.arena};
    ramie_marshal_tag(ramie_drb_add_frame(message), succeeded ? RAMIE_RUBY_TRUE : RAMIE_RUBY_FALSE);
}

int64_t ramie_drb_patience_for(const ramie_drb_message *message)
{
    return RAMIE_DRB_PATIENCE + (int64_t)message->out.bytes.size * NS_A_BYTE;
}

int ramie_drb_send(ramie_drb_message *message, ramie_io connection, ramie_time deadline)
{
    end_frame(message);
    if (message->out.error)
        return message->out.error;
    const ramie_output *bytes = &message->out.bytes;
    for (size_t sent = 0; sent < bytes->size;) {
        ssize_t result = ramie_write(connection, bytes->data + sent, bytes->size - sent, deadline);
        if (result < 0)
            return (int)result;
        sent += result;
    }
    return 0;
}
