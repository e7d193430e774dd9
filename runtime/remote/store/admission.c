#include "remote/store/admission.h"

#include <stdio.h>
#include <stdlib.h>

static const char script[] = {
#embed "script/keys.lua" suffix(, )
#embed "script/state.lua" suffix(, )
#embed "script/index.lua" suffix(, )
#embed "script/waiters.lua" suffix(, )
#embed "script/tuples.lua" suffix(, )
#embed "script/outbox.lua" suffix(, )
#embed "script/operations.lua" suffix(, )
#embed "script/main.lua" suffix(, )
    0};

/* Runs from the field's value to the end of the text, and is "" if there is no such field. */
static const char *info_field(const char *info, const char *line_start)
{
    const char *line = strstr(info, line_start);
    return line ? line + strlen(line_start) : "";
}

static int check_info(const char *info, const ramie_url *url, store_admission *admission,
                      ramie_problem *problem)
{
    char text[RAMIE_URL_TEXT];
    const char *version = info_field(info, "\nredis_version:");
    const char *policy = info_field(info, "\nmaxmemory_policy:");
    admission->is_cluster = *info_field(info, "\ncluster_enabled:") == '1';
    admission->is_replica = strncmp(info_field(info, "\nrole:"), "slave", 5) == 0;
    if (!*version || !*policy)
        return ramie_fail(problem, -EPROTO, "%s is neither Redis nor Valkey",
                          ramie_url_text(url, text));
    if (strtol(version, NULL, 10) < 7)
        return ramie_fail(problem, -ENOTSUP, "%s runs Redis %.*s; a space needs 7.0 or later",
                          ramie_url_text(url, text), (int)strcspn(version, "\r"), version);
    /* The volatile policies evict only keys with a time to live, which ours never have. */
    if (strncmp(policy, "noeviction", 10) != 0 && strncmp(policy, "volatile-", 9) != 0)
        return ramie_fail(problem, -ENOTSUP,
                          "%s has maxmemory-policy %.*s, which would drop tuples; mend it with "
                          "CONFIG SET maxmemory-policy noeviction, and in its configuration file",
                          ramie_url_text(url, text), (int)strcspn(policy, "\r"), policy);
    return 0;
}

/* After an error there is no reply to free. */
static int expect(store_connection *connection, int type, redisReply **reply,
                  ramie_problem *problem)
{
    int error = ramie_redis_receive(connection, reply);
    if (error)
        return ramie_fail(problem, error, "no answer from the store: %s",
                          error == -EPROTO ? "it is neither Redis nor Valkey" : strerror(-error));
    if ((*reply)->type == type)
        return 0;
    error = ramie_redis_explain(*reply, problem);
    freeReplyObject(*reply);
    return error ? error : -EPROTO;
}

static int expect_digest(store_connection *connection, char digest[41], ramie_problem *problem)
{
    redisReply *reply;
    int error = expect(connection, REDIS_REPLY_STRING, &reply, problem);
    if (!error) {
        (void)snprintf(digest, 41, "%s", reply->str);
        freeReplyObject(reply);
    }
    return error;
}

static int try_command(store_connection *connection, int type, ramie_problem *problem)
{
    redisReply *reply;
    int error = expect(connection, type, &reply, problem);
    if (!error)
        freeReplyObject(reply);
    return error;
}

static int prepare(store_connection *connection, const ramie_url *url, unsigned database,
                   store_admission *admission, ramie_problem *problem)
{
    redisReply *reply;
    ramie_redis_queue_words(connection, "INFO");
    int error = expect(connection, REDIS_REPLY_STRING, &reply, problem);
    if (error)
        return error;
    error = check_info(reply->str, url, admission, problem);
    freeReplyObject(reply);
    if (error)
        return error;

    /* A script that declares its flags is refused whole or not at all, for memory or replicas. */
    ramie_redis_queue_words(connection, "SCRIPT LOAD %s%s", "#!lua\n", script);
    ramie_redis_queue_words(connection, "SCRIPT LOAD %s%s", "#!lua flags=allow-oom\n", script);
    /* A user that may not count replicas would learn of it only from unknown outcomes. */
    ramie_redis_queue_words(connection, "ROLE");
    if (!admission->is_replica)
        ramie_redis_queue_words(connection, "WAIT 0 1");
    if (database)
        ramie_redis_queue_words(connection, "SELECT %u", database);
    error = expect_digest(connection, admission->strict, problem);
    error = error ? error : expect_digest(connection, admission->lenient, problem);
    error = error ? error : try_command(connection, REDIS_REPLY_ARRAY, problem);
    if (!error && !admission->is_replica)
        error = try_command(connection, REDIS_REPLY_INTEGER, problem);
    return error || !database ? error : try_command(connection, REDIS_REPLY_STATUS, problem);
}

int ramie_redis_admit(store_connection *connection, const ramie_url *url, unsigned database,
                      int64_t silence, store_admission *admission, ramie_problem *problem)
{
    int error = ramie_redis_dial(connection, url, silence, problem);
    error = error ? error : prepare(connection, url, database, admission, problem);
    if (error)
        ramie_redis_hang_up(connection);
    return error;
}
