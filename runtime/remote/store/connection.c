#include "remote/store/connection.h"

#include <stdarg.h>

static void queue_formatted(store_connection *connection, char *command, int size)
{
    if (size < 0) {
        connection->output.failed = true;
        return;
    }
    ramie_output_add(&connection->output, command, (size_t)size);
    redisFreeCommand(command);
}

void ramie_redis_queue(store_connection *connection, const store_bytes *arguments, size_t count)
{
    const char *texts[STORE_MAX_ARGUMENTS];
    size_t sizes[STORE_MAX_ARGUMENTS];
    for (size_t i = 0; i < count; i++) {
        texts[i] = arguments[i].data;
        sizes[i] = arguments[i].size;
    }
    char *command = NULL;
    int size = redisFormatCommandArgv(&command, (int)count, texts, sizes);
    queue_formatted(connection, command, size);
}

void ramie_redis_queue_words(store_connection *connection, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *command = NULL;
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    queue_formatted(connection, command, size);
}

int ramie_redis_flush(store_connection *connection)
{
    enum {
        MAX_KEPT = 1 << 20
    };
    ramie_output *output = &connection->output;
    if (output->failed)
        return -ENOMEM;
    for (size_t sent = 0; sent < output->size;) {
        ssize_t size = ramie_write(connection->io, output->data + sent, output->size - sent,
                                   ramie_after(connection->silence));
        if (size < 0)
            return (int)size;
        sent += (size_t)size;
    }
    output->size = 0;
    if (output->capacity > MAX_KEPT)
        ramie_output_free(output);
    return 0;
}

static int next_reply(store_connection *connection, redisReply **reply, bool may_wait)
{
    *reply = NULL;
    for (int error = ramie_redis_flush(connection); !error;) {
        if (redisReaderGetReply(connection->reader, (void **)reply) != REDIS_OK)
            return connection->reader->err == REDIS_ERR_OOM ? -ENOMEM : -EPROTO;
        if (*reply)
            return 0;
        char arrived[32 << 10];
        ssize_t size = ramie_read(connection->io, arrived, sizeof arrived,
                                  may_wait ? ramie_after(connection->silence) : RAMIE_NOWAIT);
        if (size == -ETIMEDOUT && !may_wait)
            return 0;
        if (size <= 0)
            return size ? (int)size : -ECONNRESET;
        if (redisReaderFeed(connection->reader, arrived, (size_t)size) != REDIS_OK)
            return -ENOMEM;
    }
    return connection->output.failed ? -ENOMEM : -ECONNRESET;
}

int ramie_redis_receive(store_connection *connection, redisReply **reply)
{
    return next_reply(connection, reply, true);
}

int ramie_redis_poll(store_connection *connection, redisReply **reply)
{
    return next_reply(connection, reply, false);
}

int ramie_redis_explain(const redisReply *reply, ramie_problem *problem)
{
    static const char *const passing[] = {"TRYAGAIN",
                                          "CLUSTERDOWN",
                                          "LOADING",
                                          "BUSY",
                                          "READONLY",
                                          "MASTERDOWN",
                                          "NOREPLICAS",
                                          "NOSCRIPT",
                                          "MISCONF",
                                          "OOM",
                                          "ERR max number of clients",
                                          "ERR WAIT cannot be used with replica"};
    if (reply->type != REDIS_REPLY_ERROR)
        return ramie_fail(problem, -EPROTO, "the server does not answer as Redis does");
    if (store_is_error(reply, "NOAUTH"))
        return ramie_fail(problem, -EACCES,
                          "the store wants a password: use redis://USER:PASSWORD@HOST:PORT");
    if (store_is_error(reply, "RAMIEFORMAT "))
        return ramie_fail(problem, -EPROTO,
                          "the space is stored in format \"%s\", which this version of Ramie does "
                          "not know on such a store; use the version that wrote it",
                          strchr(reply->str, ' ') + 1);
    ramie_problem_set(problem, "the store says: %s", reply->str);
    for (size_t i = 0; i < RAMIE_COUNT_OF(passing); i++) {
        if (store_is_error(reply, passing[i]))
            return -EAGAIN;
    }
    return store_is_error(reply, "NOPERM") || store_is_error(reply, "DENIED") ? -EACCES : -EPROTO;
}

static int log_in(store_connection *connection, const ramie_url *url, ramie_problem *problem)
{
    ramie_redis_queue_words(connection, "AUTH %s %s", *url->user ? url->user : "default",
                            url->password);
    redisReply *reply;
    int error = ramie_redis_receive(connection, &reply);
    if (error)
        return ramie_fail(problem, error, "no answer from the store: %s", strerror(-error));
    /* Any other error may quote the command. */
    if (store_is_error(reply, "ERR max number of clients"))
        error = ramie_fail(problem, -EAGAIN, "the store has too many clients");
    else if (reply->type == REDIS_REPLY_ERROR)
        error = ramie_fail(problem, -EACCES, "the store refused the user name or the password");
    freeReplyObject(reply);
    return error;
}

int ramie_redis_dial(store_connection *connection, const ramie_url *url, int64_t silence,
                     ramie_problem *problem)
{
    *connection = (store_connection){.silence = silence};
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    ramie_time deadline = ramie_after(silence);
    int error = ramie_url_resolve(url, addresses, deadline);
    if (error >= 0)
        error = ramie_connect_any(&connection->io, addresses, (size_t)error, deadline);
    if (error) {
        char text[RAMIE_URL_TEXT];
        return ramie_fail(problem, error, "cannot connect to %s: %s", ramie_url_text(url, text),
                          error == -ENXIO ? "no such host" : strerror(-error));
    }
    connection->reader = redisReaderCreate();
    if (!connection->reader)
        error = ramie_fail(problem, -ENOMEM, "out of memory");
    else if (*url->user || *url->password)
        error = log_in(connection, url, problem);
    if (error)
        ramie_redis_hang_up(connection);
    return error;
}

void ramie_redis_hang_up(store_connection *connection)
{
    ramie_close(connection->io);
    if (connection->reader)
        redisReaderFree(connection->reader);
    ramie_output_free(&connection->output);
    *connection = (store_connection){};
}
