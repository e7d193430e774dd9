/* One connection to a server: hiredis's formatter and reader over a Ramie socket. */
#pragma once

#include "remote/store/protocol.h"
#include "remote/url.h"

#include <hiredis/hiredis.h>

/* Closed when zeroed. One fiber uses it at a time. */
typedef struct store_connection {
    ramie_io io;
    redisReader *reader;
    ramie_output output;
    int64_t silence; /* how long the server may make no progress */
} store_connection;

static inline bool store_is_open(const store_connection *connection)
{
    return connection->reader != NULL;
}

static inline bool store_is_error(const redisReply *reply, const char *prefix)
{
    return reply->type == REDIS_REPLY_ERROR && strncmp(reply->str, prefix, strlen(prefix)) == 0;
}

static inline store_bytes store_text(const char *text)
{
    return (store_bytes){text, strlen(text), false};
}

/* Empty unless the reply is a string. */
static inline store_bytes store_bytes_of(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_STRING ? (store_bytes){reply->str, reply->len, false}
                                             : store_text("");
}

/* Connects, and logs in if the URL has a user or a password. It is closed after an error. */
int ramie_redis_dial(store_connection *connection, const ramie_url *url, int64_t silence,
                     ramie_problem *problem);
void ramie_redis_hang_up(store_connection *connection);

/* Queue a command. A lack of memory shows at the flush. */
#define STORE_MAX_ARGUMENTS 528
void ramie_redis_queue(store_connection *connection, const store_bytes *arguments, size_t count);
/* The format is hiredis's: each word is an argument, whatever is put into it. */
void ramie_redis_queue_words(store_connection *connection, const char *format, ...);

/* After an error from any of these, hang up. */
int ramie_redis_flush(store_connection *connection);
/* Flushes, and waits for the next reply, which the caller frees with freeReplyObject(). */
int ramie_redis_receive(store_connection *connection, redisReply **reply);
/* The same, but gives NULL if no whole reply has arrived. */
int ramie_redis_poll(store_connection *connection, redisReply **reply);

/* Words an error reply, and returns -EAGAIN if it will pass, or else -EACCES or -EPROTO. */
int ramie_redis_explain(const redisReply *reply, ramie_problem *problem);
