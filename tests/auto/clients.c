/* Unmodified client libraries, 1,000 calls at once on one worker.
 *
 * No server answers until all the calls have reached it, and spare threads are off. So the calls
 * finish only if they overlap, and only by parking. */
#include "auto/beside.h"

#include <curl/curl.h>
#include <hiredis/hiredis.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum {
    CALLS = 1000,
    DELAY_US = 100000
};

static struct sockaddr_in server;
static ramie_wait_group arrivals;
static int threads_at_start;

static void check_threads(void)
{
    CHECK(scenario_count_entries("/proc/self/task") <= threads_at_start);
}

static void start_one_worker(void)
{
    CHECK(ramie_auto_active());
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    CHECK(limit.rlim_max > 5 * (rlim_t)CALLS && !setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    threads_at_start = scenario_count_entries("/proc/self/task");
}

static void await_all_calls(void)
{
    ramie_wait_group_done(&arrivals);
    CHECK_OK(ramie_wait_group_wait(&arrivals, RAMIE_FOREVER));
    CHECK_OK(usleep(DELAY_US));
}

static void *accept_all(void *handler)
{
    int listener = bind_loopback(SOCK_STREAM, &server);
    CHECK_OK(listen(listener, CALLS));
    ramie_wait_group_done(&arrivals);
    for (int i = 0; i < CALLS; i++)
        CHECK_OK(ramie_spawn(NULL, (void *(*)(void *))handler,
                             as_pointer(accept(listener, NULL, NULL))));
    check_threads();
    return as_pointer(close(listener));
}

static void make_calls(void *(*call)(void *))
{
    static ramie_fiber *callers[CALLS];
    for (int i = 0; i < CALLS; i++)
        callers[i] = scenario_spawn(call, as_pointer(i));
    for (int i = 0; i < CALLS; i++)
        scenario_join(callers[i]);
    check_threads();
}

static void serve_calls(void *(*handler)(void *), void *(*call)(void *))
{
    start_one_worker();
    ramie_wait_group_add(&arrivals, 1);
    ramie_fiber *acceptor = scenario_spawn(accept_all, (void *)handler);
    CHECK_OK(ramie_wait_group_wait(&arrivals, RAMIE_FOREVER));
    ramie_wait_group_add(&arrivals, CALLS);
    make_calls(call);
    scenario_join(acceptor);
}

/* ---- libcurl ---- */

/* Answers "GET /N" with N. */
static void *answer_http(void *fd)
{
    char request[512] = "", reply[128];
    for (ssize_t size = 0, got; !strstr(request, "\r\n\r\n"); size += got)
        CHECK((got = read(as_int(fd), request + size, sizeof request - 1 - size)) > 0);
    await_all_calls();
    int size = snprintf(reply, sizeof reply, "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n%04ld",
                        strtol(request + strlen("GET /"), NULL, 10));
    CHECK_EQ(write(as_int(fd), reply, size), size);
    return as_pointer(close(as_int(fd)));
}

static size_t keep_body(const char *data, size_t size, size_t count, void *body)
{
    CHECK(strlen(body) + size * count <= 4);
    strncat(body, data, size * count);
    return size * count;
}

static void *fetch(void *index)
{
    char url[64], body[5] = "";
    snprintf(url, sizeof url, "http://127.0.0.1:%d/%d", ntohs(server.sin_port), as_int(index));
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    CHECK_OK(curl_easy_perform(curl));
    curl_easy_cleanup(curl);
    CHECK(strlen(body) == 4 && strtol(body, NULL, 10) == as_int(index));
    return NULL;
}

SCENARIO(libcurl)
{
    CHECK_OK(curl_global_init(CURL_GLOBAL_DEFAULT));
    serve_calls(answer_http, fetch);
    curl_global_cleanup();
}

/* ---- OpenSSL ---- */

static SSL_CTX *server_context, *client_context;

static void make_contexts(void)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), -60);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
    CHECK(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()));
    server_context = SSL_CTX_new(TLS_server_method());
    client_context = SSL_CTX_new(TLS_client_method());
    CHECK(SSL_CTX_use_certificate(server_context, certificate) &&
          SSL_CTX_use_PrivateKey(server_context, key));
    SSL_CTX_set_num_tickets(server_context, 0);
    X509_free(certificate);
    EVP_PKEY_free(key);
}

static SSL *wrap(SSL_CTX *context, int fd)
{
    SSL *tls = SSL_new(context);
    CHECK(tls && SSL_set_fd(tls, fd));
    return tls;
}

static void *unwrap(SSL *tls)
{
    CHECK_OK(close(SSL_get_fd(tls)));
    SSL_free(tls);
    return NULL;
}

static void *answer_tls(void *fd)
{
    int number;
    SSL *tls = wrap(server_context, as_int(fd));
    CHECK(SSL_accept(tls) == 1 && SSL_read(tls, &number, sizeof number) == sizeof number);
    await_all_calls();
    number *= 3;
    CHECK_EQ(SSL_write(tls, &number, sizeof number), sizeof number);
    return unwrap(tls);
}

static void *ask_tls(void *index)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0), number = as_int(index);
    CHECK_OK(connect(fd, &server, sizeof server));
    SSL *tls = wrap(client_context, fd);
    CHECK(SSL_connect(tls) == 1 && SSL_write(tls, &number, sizeof number) == sizeof number);
    CHECK(SSL_read(tls, &number, sizeof number) == sizeof number && number == 3 * as_int(index));
    return unwrap(tls);
}

SCENARIO(openssl)
{
    make_contexts();
    serve_calls(answer_tls, ask_tls);
    SSL_CTX_free(server_context);
    SSL_CTX_free(client_context);
}

/* ---- hiredis, against the server on REDIS_PORT ---- */

static redisContext *connect_to_redis(void)
{
    const char *port = getenv("REDIS_PORT");
    CHECK(port);
    redisContext *redis = redisConnect("127.0.0.1", (int)strtol(port, NULL, 10));
    CHECK(redis && !redis->err);
    return redis;
}

static void *pop(void *index)
{
    redisContext *redis = connect_to_redis();
    redisReply *reply = redisCommand(redis, "BLPOP list:%d 0", as_int(index));
    CHECK(reply && reply->elements == 2 &&
          strtol(reply->element[1]->str, NULL, 10) == as_int(index));
    freeReplyObject(reply);
    redisFree(redis);
    return NULL;
}

static void *push_once_all_wait(void *unused)
{
    redisContext *redis = connect_to_redis();
    for (bool all = false; !all; usleep(DELAY_US)) {
        redisReply *reply = redisCommand(redis, "INFO clients");
        all = strstr(reply->str, "\nblocked_clients:1000\r");
        freeReplyObject(reply);
    }
    check_threads();
    for (int i = 0; i < CALLS; i++)
        freeReplyObject(redisCommand(redis, "RPUSH list:%d %d", i, i));
    redisFree(redis);
    return unused;
}

SCENARIO(hiredis)
{
    start_one_worker();
    ramie_fiber *pusher = scenario_spawn(push_once_all_wait, NULL);
    make_calls(pop);
    scenario_join(pusher);
}
