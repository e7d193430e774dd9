/* echo ADDRESS:PORT: sends back whatever it receives, with one fiber for each connection. */
#include <ramie.h>

#include <stdio.h>
#include <string.h>

static void *echo(void *arg)
{
    ramie_io connection = ramie_io_from_argument(arg);
    char buffer[16384];
    ssize_t size;
    while ((size = ramie_read(connection, buffer, sizeof buffer, RAMIE_FOREVER)) > 0 &&
           ramie_write(connection, buffer, size, RAMIE_FOREVER) == size)
        ;
    ramie_close(connection);
    return NULL;
}

static void *accept_all(void *listener)
{
    ramie_io connection;
    int error;
    while (!(error = ramie_accept(*(ramie_io *)listener, &connection, RAMIE_FOREVER)))
        if (ramie_spawn(NULL, echo, ramie_io_to_argument(connection)))
            ramie_close(connection);
    return (void *)(intptr_t)error;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: echo ADDRESS:PORT\n", stderr);
        return 2;
    }
    ramie_io listener;
    ramie_fiber *acceptor;
    int error = ramie_listen(&listener, argv[1], NULL);
    if (!error && !(error = ramie_spawn(&acceptor, accept_all, &listener))) {
        ramie_address bound;
        char text[RAMIE_ADDRESS_TEXT];
        ramie_local_address(listener, &bound);
        printf("listening on %s\n", ramie_address_text(&bound, text));
        fflush(stdout);
        void *result = NULL;
        ramie_join(acceptor, &result, RAMIE_FOREVER);
        error = (int)(intptr_t)result;
    }
    fprintf(stderr, "echo: %s: %s\n", argv[1],
            error == -EINVAL ? "write it as ADDRESS:PORT, such as 127.0.0.1:7000"
                             : strerror(-error));
    return 1;
}
