/* tls_echo ADDRESS:PORT CERTIFICATE.pem KEY.pem: an echo server over TLS.
 *
 * OpenSSL reads and writes the descriptor itself, and says what it has to wait for. Any library
 * with a non-blocking interface is driven in the same way. */
#include "serving.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#define HANDSHAKE_TIME (10 * RAMIE_SECOND)

/* Comes straight after a call that gave `result`, since OpenSSL keeps its errors by thread and a
 * wait may move the fiber. Returns whether to make the call again. */
static bool await(SSL *tls, int result, ramie_io io, ramie_time deadline)
{
    int need = result > 0 ? SSL_ERROR_NONE : SSL_get_error(tls, result);
    ERR_clear_error();
    return (need == SSL_ERROR_WANT_READ || need == SSL_ERROR_WANT_WRITE) &&
           !ramie_wait_io(io, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline);
}

static void echo(SSL *tls, ramie_io io)
{
    char buffer[16384];
    int result, size;
    ramie_time deadline = ramie_after(HANDSHAKE_TIME);
    while (await(tls, result = SSL_accept(tls), io, deadline))
        ;
    while (result > 0 && !ramie_cancelled()) {
        while (await(tls, size = SSL_read(tls, buffer, sizeof buffer), io, RAMIE_FOREVER))
            ;
        if (size <= 0)
            break;
        while (await(tls, result = SSL_write(tls, buffer, size), io, RAMIE_FOREVER))
            ;
    }
    /* It returns 0 once its own notice is sent. */
    if (SSL_get_shutdown(tls) & SSL_RECEIVED_SHUTDOWN)
        while ((result = SSL_shutdown(tls)) < 0 && await(tls, result, io, RAMIE_FOREVER))
            ;
}

static ramie_serve_next serve_client(ramie_connection *connection)
{
    SSL *tls = SSL_new(connection->context);
    if (tls && SSL_set_fd(tls, ramie_io_fd(connection->io)))
        echo(tls, connection->io);
    SSL_free(tls);
    ERR_clear_error();
    return RAMIE_SERVE_CLOSE;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: tls_echo ADDRESS:PORT CERTIFICATE.pem KEY.pem");
    signal(SIGPIPE, SIG_IGN); /* OpenSSL's own writes would raise it */
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || SSL_CTX_use_certificate_chain_file(context, argv[2]) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, argv[3], SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
        ERR_print_errors_fp(stderr);
        errx(1, "cannot use the certificate %s with the key %s", argv[2], argv[3]);
    }
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* A drain ends reads, and should still part with a close notice. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    int status = serve_until_signal(
        argv[1], &(ramie_serve_options){.handler = serve_client, .context = context});
    SSL_CTX_free(context);
    return status;
}
