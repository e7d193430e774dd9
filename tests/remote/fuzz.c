/* libFuzzer's entry to each parser of libramie-remote's core and RESP. $FUZZ_TARGET chooses one. */
#include "remote/formats.h"
#include "remote/reply.h"
#include "remote/session.h"

#include <stdlib.h>

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void fuzz_url(const char *data, size_t size)
{
    char *text = strndup(data, size), shown[RAMIE_URL_TEXT];
    ramie_url url;
    ramie_problem problem;
    ramie_networks_parse(&(ramie_networks){}, text, &problem);
    if (ramie_url_parse(&url, text, &problem) == 0) {
        ramie_url_parameter(&url, "space", shown, 16);
        require(strlen(ramie_url_text(&url, shown)) < sizeof shown);
    }
    free(text);
}

static void fuzz_json(const char *data, size_t size)
{
    ramie_arena arena = {};
    ramie_value fields, attachment;
    ramie_problem problem;
    ramie_tuple *tuple;
    ramie_json_parse_pattern(data, size, &arena, &fields, &problem);
    if (ramie_json_parse_tuple(data, size, &arena, &fields, &attachment, &problem) == 0) {
        require(ramie_tuple_new_with(&tuple, fields, attachment.as.text, attachment.size) == 0);
        require(survives_both_forms(tuple));
        ramie_tuple_free(tuple);
    }
    ramie_arena_free(&arena);
}

static void fuzz_packed(const char *data, size_t size)
{
    ramie_tuple *tuple;
    if (ramie_unpack_tuple(data, size, &tuple) == 0) {
        require(survives_both_forms(tuple));
        ramie_tuple_free(tuple);
    }
}

/* Reading ends[0] gives the bytes, and then the end of the stream. */
static void feed(ramie_io ends[2], const char *data, size_t size)
{
    require(ramie_socket_pair(ends, SOCK_STREAM) == 0);
    require(size == 0 || ramie_write(ends[1], data, size, RAMIE_FOREVER) == (ssize_t)size);
    require(ramie_shutdown(ends[1], SHUT_WR) == 0);
}

static void fuzz_reply(const char *data, size_t size)
{
    ramie_io ends[2];
    feed(ends, data, size);
    ramie_reply_reader reader = {.stream.io = ends[0], .deadline = RAMIE_FOREVER};
    for (int result = 0; result == 0;) {
        ramie_reply reply = {};
        int64_t tag;
        result = ramie_reply_read(&reader, &tag, &reply);
        ramie_reply_free(&reply);
    }
    ramie_stream_release(&reader.stream);
    ramie_close(ends[0]);
    ramie_close(ends[1]);
}

static void *discard_replies(void *end)
{
    char bytes[4096];
    while (ramie_read(*(ramie_io *)end, bytes, sizeof bytes, RAMIE_FOREVER) > 0)
        continue;
    return NULL;
}

/* A whole session, which must give back all that it reserved. */
static void fuzz_session(const char *data, size_t size)
{
    ramie_space *space;
    ramie_endpoint endpoint = {};
    ramie_fiber *client;
    ramie_io ends[2];
    require(ramie_space_new_with(&space, &(ramie_space_options){.max_tuples = 4}) == 0);
    const ramie_service_options limits = {.max_frame = 300, .max_waits = 3};
    require(ramie_service_new(&endpoint.service, space, &limits, NULL) == 0);
    feed(ends, data, size);
    require(ramie_spawn(&client, discard_replies, &ends[1]) == 0);
    ramie_resp_protocol.converse(&endpoint, ends[0]);
    ramie_close(ends[0]);
    require(ramie_join(client, NULL, RAMIE_FOREVER) == 0);
    ramie_close(ends[1]);
    require(endpoint.service->buffered == 0 && endpoint.service->waits == 0);
    ramie_service_drain(endpoint.service, RAMIE_FOREVER);
    ramie_space_free(space);
}

/* The same from lines of words, where a mutation seldom breaks the framing. */
static void fuzz_commands(const char *data, size_t size)
{
    ramie_output requests = {};
    char *text = strndup(data, size), *lines = text;
    for (char *line; (line = strsep(&lines, "\n"));) {
        int64_t count = 1;
        for (const char *at = line; *at; at++)
            count += *at == ' ';
        ramie_resp_line(&requests, '*', count);
        for (char *word; (word = strsep(&line, " "));)
            ramie_resp_text(&requests, word);
    }
    fuzz_session(requests.data, requests.size);
    ramie_output_free(&requests);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*run)(const char *data, size_t size);
    } targets[] = {{"url", fuzz_url},     {"json", fuzz_json},       {"packed", fuzz_packed},
                   {"reply", fuzz_reply}, {"session", fuzz_session}, {"commands", fuzz_commands}};
    const char *chosen = getenv("FUZZ_TARGET");
    for (size_t i = 0; chosen && i < RAMIE_COUNT_OF(targets); i++)
        if (strcmp(chosen, targets[i].name) == 0) {
            targets[i].run((const char *)data, size);
            return 0;
        }
    abort();
}
