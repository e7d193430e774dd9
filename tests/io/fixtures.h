/* What the io scenarios share. */
#pragma once

#include "support/parked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define SOON ramie_after(RAMIE_MILLISECOND)

#define SEND(io, text) CHECK_EQ(ramie_write(io, text, strlen(text), RAMIE_FOREVER), strlen(text))

#define EXPECT(io, text)                                                                           \
    do {                                                                                           \
        char received_[sizeof(text)] = "";                                                         \
        CHECK_EQ(read_fully(io, received_, sizeof received_ - 1), sizeof received_ - 1);           \
        CHECK(!strcmp(received_, text));                                                           \
    } while (0)

#define EXPECT_END(io) CHECK_EQ(ramie_read(io, &(char){}, 1, RAMIE_FOREVER), 0)

/* Short only at the end of the stream or an error. */
static inline size_t read_fully(ramie_io io, void *buffer, size_t size)
{
    size_t done = 0;
    for (ssize_t count; done < size; done += count)
        if ((count = ramie_read(io, (char *)buffer + done, size - done, RAMIE_FOREVER)) <= 0)
            break;
    return done;
}

typedef struct endpoint {
    ramie_io listener;
    ramie_address address;
    char text[RAMIE_ADDRESS_TEXT];
} endpoint;

static inline endpoint endpoint_of(ramie_io listener)
{
    endpoint made = {.listener = listener};
    CHECK_OK(ramie_local_address(listener, &made.address));
    ramie_address_text(&made.address, made.text);
    return made;
}

static inline endpoint listen_on(const char *address, int backlog)
{
    ramie_io listener;
    CHECK_OK(ramie_listen(&listener, address, &(ramie_bind_options){.backlog = backlog}));
    return endpoint_of(listener);
}

static inline ramie_io dial(const char *address)
{
    ramie_io connection;
    CHECK_OK(ramie_connect(&connection, address, RAMIE_FOREVER));
    return connection;
}

static inline ramie_io accept_from(ramie_io listener)
{
    ramie_io connection;
    CHECK_OK(ramie_accept(listener, &connection, RAMIE_FOREVER));
    return connection;
}

/* A reader and a writer that are joined to each other. */
typedef struct pair {
    ramie_io in, out;
} pair;

static inline pair tcp_pair(void)
{
    endpoint at = listen_on("127.0.0.1:0", 0);
    pair made = {.out = dial(at.text)};
    made.in = accept_from(at.listener);
    CHECK_OK(ramie_close(at.listener));
    return made;
}

static inline pair unix_pair(void)
{
    ramie_io ends[2];
    CHECK_OK(ramie_socket_pair(ends, SOCK_STREAM));
    return (pair){ends[0], ends[1]};
}

static inline pair pipe_pair(void)
{
    pair made;
    CHECK_OK(ramie_pipe(&made.in, &made.out));
    return made;
}

static inline void close_pair(pair ends)
{
    ramie_close(ends.in);
    ramie_close(ends.out);
}

static inline void *read_one_byte(void *io)
{
    return as_pointer(ramie_read(*(ramie_io *)io, &(char){}, 1, RAMIE_FOREVER));
}

/* The byte at `offset` of an endless text that has no short period. */
static inline char pattern_at(size_t offset)
{
    return (char)(offset * 2654435761U >> 13);
}

static inline char *make_pattern(size_t size)
{
    char *bytes = malloc(size);
    CHECK(bytes != NULL);
    for (size_t i = 0; i < size; i++)
        bytes[i] = pattern_at(i);
    return bytes;
}

/* Reads the pattern to the end of the stream, and returns its length. */
static inline void *read_pattern(void *io)
{
    char buffer[5000];
    size_t total = 0;
    ssize_t count;
    while ((count = ramie_read(*(ramie_io *)io, buffer, sizeof buffer, RAMIE_FOREVER)) > 0)
        for (ssize_t i = 0; i < count; i++)
            CHECK(buffer[i] == pattern_at(total++));
    CHECK_OK(count);
    return as_pointer((intptr_t)total);
}

/* Allows no new descriptor numbered `bound` or above, and returns the limit before. */
static inline rlim_t limit_descriptors(rlim_t bound)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    rlim_t before = limit.rlim_cur;
    limit.rlim_cur = bound;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    return before;
}

/* A name in a new temporary folder, which remove_scratch() takes away. */
typedef struct scratch {
    char path[64];
} scratch;

static inline scratch make_scratch(void)
{
    scratch made = {"/tmp/ramie-test-XXXXXX"};
    CHECK(mkdtemp(made.path) != NULL);
    memcpy(strchr(made.path, '\0'), "/file", sizeof "/file");
    return made;
}

static inline void remove_scratch(scratch made)
{
    unlink(made.path);
    *strrchr(made.path, '/') = '\0';
    CHECK_OK(rmdir(made.path));
}
