/* A libFuzzer target for all that reads a Ruby client's bytes. An input is a request's frames. Each
 * object must survive being written again, and each tuple must come back as the values it was. The
 * last frame is also a template for the others. */
#include "remote/drb/callback.h"
#include "remote/drb/number.h"
#include "remote/drb/template.h"

#include <ramie/socket.h>

#include <stdlib.h>

enum {
    MOST_FRAMES = 4,
    ALLOWANCE = 1 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition, const char *what)
{
    if (!condition)
        ramie_panic("%s", what);
}

static int write_again(ramie_drb_arena *arena, ramie_ruby *object, ramie_drb_frame *frame)
{
    ramie_marshal out = {.arena = arena};
    ramie_marshal_begin(&out);
    ramie_marshal_object(&out, object);
    int error = ramie_drb_make_frame(&out, frame);
    require(error != -EBADMSG, "what was written cannot be read");
    return error;
}

static void check_writer(ramie_drb_arena *arena, ramie_ruby *object)
{
    ramie_drb_frame first, second;
    if (write_again(arena, object, &first) == 0 && write_again(arena, first.object, &second) == 0)
        require(ramie_value_matches(first.stream, second.stream), "writing changed an object");
    if ((object->type == RAMIE_RUBY_ARRAY || ramie_ruby_is_hash(object)) && object->size)
        write_again(arena, object->as.items[object->size - 1], &first);
    ramie_drb_remote_of(arena, object, &(ramie_drb_remote){});
    ramie_ruby_to_double(object, &(double){});
}

static ramie_tuple *make_tuple(ramie_drb_arena *arena, const ramie_drb_frame *frame)
{
    ramie_ruby_mapper mapper = {.arena = arena};
    ramie_fields fields;
    ramie_tuple *tuple;
    if (ramie_ruby_to_fields(&mapper, frame->object, &fields, ramie_ruby_to_value) < 0 ||
        ramie_tuple_new_with(&tuple, fields, frame->stream.as.text,
                             mapper.has_forgotten ? frame->stream.size : 0) < 0)
        return NULL;
    ramie_marshal out = {.arena = arena};
    ramie_marshal_begin(&out);
    ramie_marshal_tuple(&out, tuple);
    ramie_drb_frame back;
    int error = ramie_drb_make_frame(&out, &back);
    require(error != -EBADMSG, "a tuple cannot be read");
    ramie_fields again;
    /* A tuple that holds NaN does not equal itself, and one without an attachment has no blobs. */
    if (!error && !mapper.has_forgotten && ramie_value_matches(fields, fields) &&
        ramie_ruby_to_fields(&mapper, back.object, &again, ramie_ruby_to_value) == 0)
        require(ramie_value_matches(fields, again), "a tuple came back changed");
    return tuple;
}

static void check_template(ramie_drb_arena *arena, ramie_ruby *object, ramie_tuple **tuples,
                           const ramie_drb_frame *frames, size_t count)
{
    for (int plain = 0; plain < 2; plain++) {
        ramie_drb_template template;
        bool is_made = ramie_drb_template_make(&template, arena, object, plain) == 0 &&
                       ramie_pattern_check(template.pattern) == 0;
        for (size_t i = 0; is_made && i < count; i++) {
            if (tuples[i])
                ramie_tuple_match(tuples[i], template.pattern);
            /* Other clients can write any blob. */
            ramie_value_matches(RAMIE_TUPLE(frames[i].stream), template.pattern);
        }
        ramie_drb_template_free(&template);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ramie_io pair[2];
    require(ramie_socket_pair(pair, SOCK_STREAM) == 0, "no sockets");
    ramie_write(pair[0], data, size, RAMIE_NOWAIT);
    ramie_close(pair[0]);

    ramie_stream input = {.io = pair[1]};
    ramie_drb_arena arena = {.allowance = ALLOWANCE};
    ramie_drb_frame frames[MOST_FRAMES];
    ramie_tuple *tuples[MOST_FRAMES];
    size_t count = 0, room = ALLOWANCE;
    for (; count < MOST_FRAMES &&
           ramie_drb_read_frame(&input, &arena, &room, &frames[count], RAMIE_NOWAIT) == 0;
         count++) {
        check_writer(&arena, frames[count].object);
        tuples[count] = make_tuple(&arena, &frames[count]);
    }
    if (count)
        check_template(&arena, frames[count - 1].object, tuples, frames, count);
    while (count)
        ramie_tuple_free(tuples[--count]);
    ramie_drb_arena_free(&arena);
    ramie_stream_release(&input);
    ramie_close(pair[1]);
    return 0;
}
