/* Request and reply through a tuple space. Each client waits for the reply that has its own id, and
 * no client knows which server answers.
 *
 *     build/examples/request_reply
 */
#include <ramie.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SERVERS = 3,
    CLIENTS = 1000
};

static ramie_space *space;
static _Atomic int64_t last_id, total;

/* Answers until the space is closed. */
static int serve(void *)
{
    int64_t id, number;
    int error;
    while (!(error = ramie_space_take(space, RAMIE_TUPLE("square", &id, &number), RAMIE_FOREVER))) {
        /* A reply whose client has given up does not stay for ever. */
        ramie_write_options options = {.lifetime = 60 * RAMIE_SECOND};
        if ((error = ramie_space_write_with(space, RAMIE_TUPLE("reply", id, number * number),
                                            &options, RAMIE_FOREVER)))
            break;
    }
    return error == -EPIPE ? 0 : error;
}

static int ask(void *argument)
{
    int64_t id = ++last_id, number = (intptr_t)argument, square = 0;
    ramie_time deadline = ramie_after(30 * RAMIE_SECOND);
    int error = ramie_space_write(space, RAMIE_TUPLE("square", id, number), deadline);
    if (!error)
        error = ramie_space_take(space, RAMIE_TUPLE("reply", id, &square), deadline);
    total += square;
    return error;
}

static void check(int error)
{
    if (error) {
        fprintf(stderr, "request_reply: %s\n", strerror(-error));
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    ramie_scope *servers, *clients;
    check(ramie_space_new(&space));
    check(ramie_scope_open(&servers, NULL));
    check(ramie_scope_open(&clients, NULL));
    for (int i = 0; i < SERVERS; i++)
        check(ramie_scope_spawn(servers, serve, NULL));
    for (intptr_t number = 1; number <= CLIENTS; number++)
        check(ramie_scope_spawn(clients, ask, (void *)number));
    check(ramie_scope_close(clients));
    ramie_space_close(space);
    check(ramie_scope_close(servers));
    ramie_space_free(space);
    printf("the squares of 1 to %d add up to %" PRId64 "\n", CLIENTS, (int64_t)total);
    return EXIT_SUCCESS;
}
