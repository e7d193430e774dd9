/* One request of a session, as its command sees it. */
#pragma once

#include "remote/session.h"

/* What is kept for a longer request than this counts against the service's buffers. */
#define RAMIE_SMALL_REQUEST 1024

typedef enum ramie_call_option {
    RAMIE_WITH_TIMEOUT = 1,
    RAMIE_WITH_COUNT = 2,
    RAMIE_WITH_LIFETIME = 4,
    RAMIE_WITH_ID = 8,
    RAMIE_WITH_CAPACITY = 16,
    RAMIE_WITH_CHANGES = 32,
} ramie_call_option;

typedef struct ramie_call {
    ramie_session *session;
    ramie_space *space;
    ramie_arena *arena;
    int64_t tag; /* or -1 */
    bool deferred, has_turn;
    size_t progress; /* the command's own; it survives deferral */

    size_t reserved; /* in the service, for what it has parsed */

    ramie_word request; /* its bytes */
    /* Unless it is deferred: how many bytes have arrived after it, and how many copies of it there
     * the command has answered too. */
    size_t following, repeats_answered;

    const ramie_word *arguments; /* between the name and the options */
    size_t argument_count;
    unsigned given; /* the options' bits */
    int64_t timeout, lifetime;
    uint32_t count, capacity;
    unsigned changes;
    /* For the space: RAMIE_NOWAIT until the call is deferred. */
    ramie_time deadline;

    ramie_problem *problem; /* empty until a command words one */
} ramie_call;

/* A command replies and returns 0, or returns an error without replying. If that is -ETIMEDOUT and
 * the client's timeout has not run out, it runs again, deferred. */
typedef int ramie_call_handler(ramie_call *call);

typedef enum ramie_verb_trait {
    RAMIE_VERB_OPEN = 1,   /* it needs no token */
    RAMIE_VERB_INLINE = 2, /* it is never deferred, and so has the turn throughout */
    RAMIE_VERB_NIL = 4,    /* when time runs out its reply is nil */
} ramie_verb_trait;

typedef struct ramie_verb {
    const char *name, *usage;
    ramie_call_handler *handler;
    unsigned fewest, most; /* arguments */
    unsigned options, traits;
} ramie_verb;

/* Each list ends with a zeroed row. */
extern const ramie_verb ramie_space_verbs[], ramie_watch_verbs[], ramie_connection_verbs[];

/* ---- Arguments: each returns 0, or an error that it has worded ---- */

/* Finds the verb that the words name, and fills in the call's arguments and options. */
int ramie_call_parse(ramie_call *call, const ramie_word *words, size_t count,
                     const ramie_verb **verb);

/* JSON or packed. The space checks the result. `attachment` is NULL for a pattern. It returns
 * -ENOBUFS unworded. */
int ramie_call_fields(ramie_call *call, size_t index, ramie_fields *fields,
                      ramie_value *attachment);
int ramie_call_integer(ramie_call *call, size_t index, int64_t *integer);
int ramie_call_seconds(ramie_call *call, size_t index, int64_t *nanoseconds);

/* How many times in a row, up to `most`, the same request follows this one. */
size_t ramie_call_repeats(const ramie_call *call, size_t most);

/* ---- Replies ---- */

void ramie_call_take_turn(ramie_call *call);
void ramie_call_give_turn(ramie_call *call);

/* Takes the turn and begins the reply. Append exactly one RESP value. */
static inline ramie_output *ramie_call_reply(ramie_call *call)
{
    if (!call->has_turn)
        ramie_call_take_turn(call);
    ramie_output *output = &call->session->replies;
    if (call->tag >= 0) {
        ramie_output_text(output, "*2\r\n");
        ramie_resp_line(output, ':', call->tag);
    }
    return output;
}

/* Whole replies. Each returns 0; the first passes an error on instead. */
int ramie_call_reply_ok(ramie_call *call, int result);
int ramie_call_reply_integer(ramie_call *call, int64_t integer);

/* Append one bulk string to a reply that has begun, and send a long reply on its way. If it holds a
 * pointer they append an error in its place, and return false. */
bool ramie_call_put_fields(ramie_call *call, ramie_fields fields);
bool ramie_call_put_tuple(ramie_call *call, const ramie_tuple *tuple, bool with_attachment);

/* Whether the service can afford a reply that copies these tuples; else -ENOBUFS. */
int ramie_call_afford(ramie_call *call, ramie_tuple *const *tuples, size_t count);
