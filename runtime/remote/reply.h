/* Reads the replies of a server in packed mode. Their shapes are known, so nesting is dropped. */
#pragma once

#include "remote/resp.h"

#include <ramie/stream.h>

/* An integer, or a bulk string, which is always a packed tuple. */
typedef struct ramie_leaf {
    int64_t integer;
    ramie_tuple *tuple; /* the reply's, until someone sets this to NULL */
} ramie_leaf;

/* Empty when zeroed. Nil and OK leave no leaf. */
typedef struct ramie_reply {
    int error; /* the first one in it */
    ramie_output leaves;
} ramie_reply;

static inline ramie_leaf *ramie_reply_leaves(const ramie_reply *reply)
{
    return (ramie_leaf *)(void *)reply->leaves.data;
}

static inline size_t ramie_reply_count(const ramie_reply *reply)
{
    return reply->leaves.size / sizeof(ramie_leaf);
}

/* Leaves it empty. */
void ramie_reply_free(ramie_reply *reply);

typedef struct ramie_reply_reader {
    ramie_stream stream;
    size_t heard; /* bytes taken from the stream */
    ramie_time deadline;
    /* Called at the deadline. It sets a later one, or returns false to give up. */
    bool (*at_deadline)(struct ramie_reply_reader *reader);
} ramie_reply_reader;

/* Reads one reply, and its tag or -1. Returns 0, -EPROTO, -ENOMEM or an error of the stream, after
 * which no more can be read. The caller frees the reply in any case. */
int ramie_reply_read(ramie_reply_reader *reader, int64_t *tag, ramie_reply *reply);
