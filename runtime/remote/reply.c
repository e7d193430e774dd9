#include "remote/reply.h"

#include "remote/number.h"
#include "remote/packed.h"

enum {
    LONGEST_LINE = 1024,
    DEEPEST = 3
};

void ramie_reply_free(ramie_reply *reply)
{
    for (size_t i = 0; i < ramie_reply_count(reply); i++)
        ramie_tuple_free(ramie_reply_leaves(reply)[i].tuple);
    ramie_output_free(&reply->leaves);
    reply->error = 0;
}

/* Takes `size` bytes or, if that is 0, a line. */
static ssize_t take(ramie_reply_reader *reader, char **data, size_t size)
{
    ramie_stream *stream = &reader->stream;
    stream->limit = size ? size : LONGEST_LINE;
    ssize_t result;
    do
        result = size ? ramie_stream_read_exact(stream, data, size, reader->deadline)
                      : ramie_stream_read_until(stream, data, "\r\n", 2, reader->deadline);
    while (result == -ETIMEDOUT && reader->at_deadline && reader->at_deadline(reader));
    if (result >= 0)
        reader->heard += (size_t)result + 1;
    return result == -EMSGSIZE ? -EPROTO : result;
}

static void note_error(ramie_reply *reply, int error)
{
    if (!reply->error)
        reply->error = error;
}

/* Returns the line's type. An error is noted in the reply. */
static int read_line(ramie_reply_reader *reader, ramie_reply *reply, int64_t *number)
{
    char *line;
    ssize_t size = take(reader, &line, 0);
    if (size <= 0)
        return size ? (int)size : -EPROTO;
    if (*line == '-')
        note_error(reply, ramie_resp_error_of(line + 1));
    bool has_number = *line == ':' || *line == '$' || *line == '*';
    if (has_number ? !ramie_parse_integer(line + 1, (size_t)size - 1, number)
                   : *line != '-' && *line != '+')
        return -EPROTO;
    return *line;
}

static int add_leaf(ramie_reply *reply, ramie_leaf leaf)
{
    ramie_output_add(&reply->leaves, &leaf, sizeof leaf);
    if (!reply->leaves.failed)
        return 0;
    ramie_tuple_free(leaf.tuple);
    return -ENOMEM;
}

static int read_tuple(ramie_reply_reader *reader, ramie_reply *reply, size_t size)
{
    char *data;
    ssize_t taken = take(reader, &data, size + 2);
    if (taken < 0)
        return (int)taken;
    ramie_leaf leaf = {};
    int result = ramie_unpack_tuple(data, size, &leaf.tuple);
    if (result < 0)
        return result == -ENOMEM ? result : -EPROTO;
    return add_leaf(reply, leaf);
}

static int read_rest(ramie_reply_reader *reader, ramie_reply *reply, int type, int64_t number,
                     unsigned depth)
{
    /* An error keeps its place in an array. */
    if (type == ':' || (type == '-' && depth > 0))
        return add_leaf(reply, (ramie_leaf){number, NULL});
    if (type == '$')
        return number < 0 ? 0 : read_tuple(reader, reply, (size_t)number);
    if (type != '*')
        return type < 0 ? type : 0;
    int result = depth < DEEPEST ? 0 : -EPROTO;
    for (int64_t i = 0; i < number && result == 0; i++) {
        int64_t inner = 0;
        int inner_type = read_line(reader, reply, &inner);
        result = read_rest(reader, reply, inner_type, inner, depth + 1);
    }
    return result;
}

int ramie_reply_read(ramie_reply_reader *reader, int64_t *tag, ramie_reply *reply)
{
    int64_t number = 0;
    int type = read_line(reader, reply, &number);
    *tag = -1;
    if (type == '*') {
        type = number == 2 ? read_line(reader, reply, tag) : -EPROTO;
        if (type != ':' || *tag < 0)
            return type < 0 ? type : -EPROTO;
        type = read_line(reader, reply, &number);
    }
    return read_rest(reader, reply, type, number, 0);
}
