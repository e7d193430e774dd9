/* A server in this process, and between it and its client a relay that can misbehave. */
#pragma once

#include "support/scenario.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SOON ramie_after(60 * RAMIE_SECOND)

#define AWAIT(condition)                                                                           \
    for (ramie_time give_up = SOON; !(condition); ramie_sleep(200 * RAMIE_MICROSECOND))            \
    CHECK(ramie_now() < give_up)

typedef enum relay_mood {
    FAITHFUL,
    CUT_NEXT_REPLY,   /* drops it with the connection, and is faithful again */
    CUT_NEXT_ACK,     /* the same for a request that confirms a take or a lease */
    WITHHOLD_REPLIES, /* until the mood changes */
} relay_mood;

static struct {
    ramie_space *inner, *space; /* the server's own, and the client's */
    ramie_service *service;
    ramie_server *relay;
    char server_address[64];
    _Atomic relay_mood mood;
    atomic_int connections_made, cuts;
} rig;

static bool cuts_now(relay_mood mood)
{
    bool cuts = atomic_compare_exchange_strong(&rig.mood, &mood, FAITHFUL);
    rig.cuts += cuts;
    return cuts;
}

static void pump(ramie_io from, ramie_io to, bool replies)
{
    char bytes[4096];
    for (ssize_t size; (size = ramie_read(from, bytes, sizeof bytes, RAMIE_FOREVER)) > 0;) {
        bool is_tagged = memmem(bytes, size, "*2\r\n:", 5);
        bool confirms = memmem(bytes, size, "ACKALL", 6) || memmem(bytes, size, "RENEWALL", 8);
        if (replies ? is_tagged && cuts_now(CUT_NEXT_REPLY) : confirms && cuts_now(CUT_NEXT_ACK))
            break;
        AWAIT(!replies || rig.mood != WITHHOLD_REPLIES);
        if (ramie_write(to, bytes, size, RAMIE_FOREVER) != size)
            break;
    }
    ramie_shutdown(from, SHUT_RDWR);
    ramie_shutdown(to, SHUT_RDWR);
}

static void *pump_replies(void *ends)
{
    pump(((ramie_io *)ends)[1], ((ramie_io *)ends)[0], true);
    return NULL;
}

static ramie_serve_next relay(ramie_connection *connection)
{
    ramie_io ends[2] = {connection->io};
    if (ramie_connect(&ends[1], rig.server_address, SOON) == 0) {
        rig.connections_made++;
        ramie_fiber *replies = scenario_spawn(pump_replies, ends);
        pump(ends[0], ends[1], false);
        scenario_join(replies);
        ramie_close(ends[1]);
    }
    return RAMIE_SERVE_CLOSE;
}

/* On an abstract socket, whose name nothing else can take during a restart. */
static void start_server(void)
{
    CHECK_OK(ramie_space_new(&rig.inner));
    CHECK_OK(ramie_service_new(&rig.service, rig.inner, NULL, NULL));
    CHECK_OK(ramie_service_listen(rig.service, rig.server_address, NULL, NULL));
}

static void stop_server(void)
{
    CHECK_OK(ramie_service_drain(rig.service, SOON));
    ramie_space_free(rig.inner);
}

static void set_up(int64_t patience)
{
    rig.mood = FAITHFUL;
    rig.connections_made = rig.cuts = 0;
    snprintf(rig.server_address, sizeof rig.server_address, "unix:@ramie-test-%d-%lld", getpid(),
             (long long)ramie_now());
    start_server();
    ramie_io listener;
    ramie_address address;
    char text[RAMIE_ADDRESS_TEXT], url[2 * RAMIE_ADDRESS_TEXT];
    CHECK_OK(ramie_listen(&listener, "127.0.0.1:0", NULL));
    CHECK_OK(ramie_local_address(listener, &address));
    CHECK_OK(ramie_serve(&rig.relay, listener, &(ramie_serve_options){.handler = relay}));
    snprintf(url, sizeof url, "ramie://%s", ramie_address_text(&address, text));
    /* A short patience bounds the connecting too, which is not what a scenario is about. */
    const ramie_connect_options options = {.patience = patience};
    int result;
    AWAIT((result = ramie_space_connect_with(&rig.space, url, &options, NULL)) != -ETIMEDOUT);
    CHECK_OK(result);
}

static void tear_down(void)
{
    rig.mood = FAITHFUL;
    ramie_space_free(rig.space);
    CHECK_OK(ramie_server_drain(rig.relay, SOON));
    stop_server();
}
