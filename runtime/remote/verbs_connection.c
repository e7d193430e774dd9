/* The commands about the connection itself, among them those that Redis clients send unasked. */
#include "remote/call.h"

static int check_token(ramie_call *call, ramie_word offered)
{
    ramie_session *session = call->session;
    const ramie_token *token = &session->service->token;
    if (*token->text && !ramie_token_matches(token, offered.text, offered.size)) {
        session->quitting = true;
        return ramie_fail(call->problem, -EKEYREJECTED, "that is not the server's token");
    }
    session->admitted = true;
    return 0;
}

static int auth(ramie_call *call)
{
    return ramie_call_reply_ok(call, check_token(call, call->arguments[call->argument_count - 1]));
}

static int hello(ramie_call *call)
{
    ramie_session *session = call->session;
    int64_t version = session->resp3 ? 3 : 2;
    if (call->argument_count > 0 &&
        (ramie_call_integer(call, 0, &version) < 0 || version < 2 || version > 3))
        return ramie_fail(call->problem, -EPROTO, "the protocol's version is 2 or 3");
    for (size_t i = 1; i < call->argument_count; i += 2)
        if (ramie_word_is(call->arguments[i], "AUTH") && i + 2 < call->argument_count &&
            check_token(call, call->arguments[++i + 1]) < 0)
            return -EKEYREJECTED;
    if (!session->admitted)
        return -EACCES;
    session->resp3 = version == 3;
    static const char *const facts[] = {"server", "ramie",      "version", RAMIE_VERSION,
                                        "mode",   "standalone", "role",    "master"};
    const int64_t pairs = RAMIE_COUNT_OF(facts) / 2 + 1;
    ramie_output *output = ramie_call_reply(call);
    ramie_resp_line(output, session->resp3 ? '%' : '*', session->resp3 ? pairs : 2 * pairs);
    for (size_t i = 0; i < RAMIE_COUNT_OF(facts); i++)
        ramie_resp_text(output, facts[i]);
    ramie_resp_text(output, "proto");
    ramie_resp_line(output, ':', version);
    return 0;
}

static int packed(ramie_call *call)
{
    call->session->packed = true;
    return ramie_call_reply_integer(call, (int64_t)call->session->service->options.max_frame);
}

static int abort_call(ramie_call *call)
{
    int64_t tag;
    if (ramie_call_integer(call, 0, &tag) < 0)
        return -EINVAL;
    ramie_session_abort(call->session, tag);
    return ramie_call_reply_ok(call, 0);
}

static int misplaced_tag(ramie_call *call)
{
    return ramie_fail(call->problem, -EINVAL, "TAG takes a number from 0 up, and then a command");
}

static int echo(ramie_call *call)
{
    ramie_output *output = ramie_call_reply(call);
    if (call->argument_count > 0)
        ramie_resp_bulk(output, call->arguments->text, call->arguments->size);
    else
        ramie_output_text(output, "+PONG\r\n");
    return 0;
}

static int quit(ramie_call *call)
{
    call->session->quitting = true;
    return ramie_call_reply_ok(call, 0);
}

static int select_database(ramie_call *call)
{
    int64_t number;
    if (ramie_call_integer(call, 0, &number) < 0 || number != 0)
        return ramie_fail(call->problem, -EINVAL, "a server has one space, number 0");
    return ramie_call_reply_ok(call, 0);
}

static int client(ramie_call *call)
{
    if (!ramie_word_is(*call->arguments, "SETNAME") && !ramie_word_is(*call->arguments, "SETINFO"))
        return ramie_fail(call->problem, -EINVAL, "CLIENT has only SETNAME and SETINFO");
    return ramie_call_reply_ok(call, 0);
}

static int info(ramie_call *call)
{
    ramie_resp_text(ramie_call_reply(call),
                    "# Server\r\nramie_version:" RAMIE_VERSION "\r\nloading:0\r\n");
    return 0;
}

static int list_commands(ramie_call *call)
{
    static const ramie_verb *const lists[] = {ramie_space_verbs, ramie_watch_verbs,
                                              ramie_connection_verbs};
    ramie_output lines = {}, *output = ramie_call_reply(call);
    int64_t count = 0;
    for (size_t i = 0; i < RAMIE_COUNT_OF(lists); i++)
        for (const ramie_verb *verb = lists[i]; verb->name; verb++, count++) {
            ramie_output_byte(&lines, '+');
            ramie_output_text(&lines, verb->name);
            ramie_output_text(&lines, *verb->usage ? " " : "");
            ramie_output_text(&lines, verb->usage);
            ramie_output_text(&lines, "\r\n");
        }
    ramie_resp_line(output, '*', count);
    ramie_output_add(output, lines.data, lines.size);
    output->failed |= lines.failed;
    ramie_output_free(&lines);
    return 0;
}

enum {
    INLINE = RAMIE_VERB_INLINE,
    OPEN = RAMIE_VERB_INLINE | RAMIE_VERB_OPEN
};

const ramie_verb ramie_connection_verbs[] = {
    {"TAG", "number command...", misplaced_tag, 0, UINT_MAX, 0, INLINE},
    {"ABORT", "number", abort_call, 1, 1, 0, INLINE},
    {"PING", "[text]", echo, 0, 1, 0, INLINE},
    {"AUTH", "[user] token", auth, 1, 2, 0, OPEN},
    {"PACKED", "", packed, 0, 0, 0, INLINE},
    {"HELLO", "[2|3 [AUTH user token] [SETNAME name]]", hello, 0, 6, 0, OPEN},
    {"ECHO", "text", echo, 1, 1, 0, INLINE},
    {"SELECT", "0", select_database, 1, 1, 0, INLINE},
    {"CLIENT", "SETNAME|SETINFO ...", client, 1, 3, 0, INLINE},
    {"INFO", "[section]", info, 0, 1, 0, INLINE},
    {"COMMANDS", "", list_commands, 0, 0, 0, INLINE},
    {"QUIT", "", quit, 0, 0, 0, OPEN},
    {},
};
