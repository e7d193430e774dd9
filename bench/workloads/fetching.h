/* Calls to libcurl, all at once, against a child process that answers each after 100 ms. */
#ifndef BENCH_FETCHING_H
#define BENCH_FETCHING_H

#include "blocking.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/wait.h>

enum {
    BENCH_DELAY_MS = 100
};

static char bench_url[64];

/* Connections fall due in the order in which they came. */
static inline void bench_serve_slowly(int listener, int64_t count)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
    struct {
        int fd;
        int64_t due;
    } *calls = calloc((size_t)count, sizeof *calls);
    for (int64_t accepted = 0, answered = 0; answered < count;) {
        int64_t left = answered < accepted ? calls[answered].due - bench_now() : 60000000000;
        if (left <= 0) {
            char request[1024];
            int fd = calls[answered++].fd;
            BENCH_CHECK(read(fd, request, sizeof request) > 0);
            BENCH_CHECK(write(fd, reply, sizeof reply - 1) == sizeof reply - 1 && close(fd) == 0);
        } else if (poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1,
                        (int)(left / 1000000) + 1) == 1) {
            calls[accepted].fd = accept(listener, NULL, NULL);
            calls[accepted++].due = bench_now() + BENCH_DELAY_MS * INT64_C(1000000);
        }
    }
    _exit(EXIT_SUCCESS);
}

static inline size_t bench_count_body(const char *, size_t size, size_t count, void *total)
{
    *(size_t *)total += size * count;
    return size * count;
}

static inline void *bench_fetch(void *unused)
{
    size_t total = 0;
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, bench_url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, bench_count_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &total);
    BENCH_CHECK(curl_easy_perform(curl) == CURLE_OK && total == 2);
    curl_easy_cleanup(curl);
    return unused;
}

static inline int bench_fetches(int64_t count, bench_crowd *crowd)
{
    bench_allow_descriptors();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), status;
    BENCH_CHECK(bind(listener, (struct sockaddr *)&address, size) == 0 &&
                listen(listener, SOMAXCONN) == 0);
    BENCH_CHECK(getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    (void)snprintf(bench_url, sizeof bench_url, "http://127.0.0.1:%d/", ntohs(address.sin_port));
    pid_t server = fork();
    if (server == 0)
        bench_serve_slowly(listener, count);
    BENCH_CHECK(server > 0 && curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);

    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    int64_t start = bench_now(), cpu = bench_cpu_time();
    crowd(count, bench_fetch);
    bench_report("time", (double)(bench_now() - start) / 1e6);
    bench_report("cpu", (double)(bench_cpu_time() - cpu) / 1e3 / (double)count);
    getrusage(RUSAGE_SELF, &after);
    bench_report("memory", (double)(after.ru_maxrss - before.ru_maxrss) / (double)count);
    BENCH_CHECK(waitpid(server, &status, 0) == server && status == 0);
    return EXIT_SUCCESS;
}

#endif
