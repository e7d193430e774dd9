/* count PATH...: counts lines, words and bytes as `LC_ALL=C wc` does, by way of every layer.
 *
 *   main      walks the folders, and sends paths down a channel
 *   clients   read the files, and send them over loopback TCP, in batches of pieces
 *   server    writes a ("job", id, ...) tuple for each piece, and takes ("done", id, ...) by id
 *   counters  take jobs, count, and write the replies
 *
 * Symbolic links are followed where they are named on the command line, and not inside folders. */
#include "tally.h"

#include <ramie.h>

#include <dirent.h>
#include <err.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define BATCH_SIZE (256 << 10)
#define MAX_CLIENTS 64

/* On the wire a batch is its size, as a uint32_t, and then pieces: this header, then the text. A
 * piece is a whole file, or as much of one as fitted. The server answers the end with a tally. */
typedef struct piece {
    uint32_t size;
    uint32_t continues; /* the file of the piece before it */
} piece;

typedef struct batch {
    uint32_t size;
    char pieces[BATCH_SIZE];
} batch;

typedef struct client {
    ramie_fiber *fiber;
    ramie_io server;
    tally total;
    int64_t files;
    batch unsent;
} client;

static ramie_space *space;
static ramie_chan *paths; /* of strings, which the receiver frees */
static ramie_address server_address;
static atomic_bool any_unreadable;
static _Atomic int64_t next_id;
static _Atomic int64_t bytes_by_worker[RAMIE_MAX_WORKERS + RAMIE_MAX_SPARES];

static void check(ssize_t result, const char *doing)
{
    if (result < 0)
        errx(1, "cannot %s: %s", doing, strerror((int)-result));
}

static void *allocated(void *memory)
{
    check(memory ? 0 : -ENOMEM, "go on");
    return memory;
}

static void report_unreadable(const char *path, int error)
{
    fprintf(stderr, "count: %s: %s\n", path, strerror(error));
    any_unreadable = true;
}

static bool read_fully(ramie_io io, void *buffer, size_t size)
{
    ssize_t count = 1;
    for (size_t done = 0; done < size && count > 0; done += count)
        count = ramie_read(io, (char *)buffer + done, size - done, RAMIE_FOREVER);
    return count > 0;
}

/* ---- Counters ---- */

static void *count_jobs(void *unused)
{
    int64_t id, size, in_word;
    void *text;
    while (!ramie_space_take(space,
                             RAMIE_TUPLE("job", &id, ramie_into_pointer(&text), &size, &in_word),
                             RAMIE_FOREVER)) {
        tally counted = tally_text(text, size, in_word);
        bytes_by_worker[ramie_worker_index()] += size;
        check(ramie_space_write(space, RAMIE_TUPLE("done", id, counted.lines, counted.words),
                                RAMIE_FOREVER),
              "write a reply");
    }
    return unused;
}

/* ---- The server ---- */

static void count_batch(const batch *received, bool *in_word, tally *total)
{
    /* Enough ids for a batch of empty pieces. */
    int64_t first_id = atomic_fetch_add(&next_id, BATCH_SIZE / sizeof(piece)), id = first_id;
    piece header;
    for (size_t at = 0; received->size - at >= sizeof header; at += header.size, id++) {
        memcpy(&header, received->pieces + at, sizeof header);
        at += sizeof header;
        if (header.size > received->size - at)
            break;
        const char *text = received->pieces + at;
        int64_t begins_in_word = header.continues && *in_word;
        check(ramie_space_write(
                  space, RAMIE_TUPLE("job", id, ramie_pointer(text), header.size, begins_in_word),
                  RAMIE_FOREVER),
              "write a job");
        *in_word = ends_in_word(text, header.size, begins_in_word);
        total->bytes += header.size;
    }
    for (; first_id < id; first_id++) {
        tally part = {};
        check(ramie_space_take(space, RAMIE_TUPLE("done", first_id, &part.lines, &part.words),
                               RAMIE_FOREVER),
              "take a reply");
        tally_add(total, part);
    }
}

static ramie_serve_next serve_client(ramie_connection *connection)
{
    batch *received = allocated(malloc(sizeof *received));
    tally total = {};
    bool in_word = false;
    while (read_fully(connection->io, &received->size, sizeof received->size) &&
           received->size <= BATCH_SIZE &&
           read_fully(connection->io, received->pieces, received->size))
        count_batch(received, &in_word, &total);
    ramie_write(connection->io, &total, sizeof total, RAMIE_FOREVER);
    free(received);
    return RAMIE_SERVE_CLOSE;
}

/* ---- Clients ---- */

static void send_batch(client *self)
{
    ssize_t size = (ssize_t)(offsetof(batch, pieces) + self->unsent.size);
    ssize_t sent = ramie_write(self->server, &self->unsent, size, RAMIE_FOREVER);
    check(sent < 0 || sent == size ? sent : -EPIPE, "send to the server");
    self->unsent.size = 0;
}

/* Returns 0, or the error that ended the reading. */
static int send_file(client *self, ramie_io file)
{
    batch *unsent = &self->unsent;
    for (uint32_t continues = false;; continues = true) {
        if (BATCH_SIZE - unsent->size < 4096)
            send_batch(self);
        char *place = unsent->pieces + unsent->size;
        ssize_t size = ramie_read(file, place + sizeof(piece),
                                  BATCH_SIZE - unsent->size - sizeof(piece), RAMIE_FOREVER);
        if (size <= 0)
            return (int)size;
        memcpy(place, &(piece){(uint32_t)size, continues}, sizeof(piece));
        unsent->size += sizeof(piece) + size;
    }
}

static void *send_files(void *arg)
{
    client *self = arg;
    check(ramie_connect_any(&self->server, &server_address, 1, RAMIE_FOREVER), "connect");
    for (char *path; !ramie_chan_recv(paths, &path, RAMIE_FOREVER); free(path)) {
        ramie_io file;
        int error = ramie_file_open(&file, path, O_RDONLY, 0, RAMIE_FOREVER);
        if (!error) {
            error = send_file(self, file);
            ramie_close(file);
        }
        if (error)
            report_unreadable(path, -error);
        self->files += !error;
    }
    send_batch(self);
    ramie_shutdown(self->server, SHUT_WR);
    check(read_fully(self->server, &self->total, sizeof self->total) ? 0 : -EPIPE, "get a total");
    ramie_close(self->server);
    return NULL;
}

/* ---- The walk, on the main thread ---- */

/* Takes over `path`. `type` is as readdir() gives it. */
static void walk(char *path, unsigned char type)
{
    struct stat status;
    if (type == DT_UNKNOWN)
        type = lstat(path, &status) ? DT_REG : IFTODT(status.st_mode); /* the open will report it */
    if (type == DT_REG) {
        check(ramie_chan_send(paths, &path, RAMIE_FOREVER), "queue a path");
        return;
    }
    /* Read whole, so that a deep tree holds no descriptors. */
    struct dirent **entries = NULL;
    int count = type == DT_DIR ? scandir(path, &entries, NULL, NULL) : 0;
    if (count < 0)
        report_unreadable(path, errno);
    for (int i = 0; i < count; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        if (!strcmp(name, ".") || !strcmp(name, ".."))
            continue;
        char *child = allocated(malloc(strlen(path) + strlen(name) + 2));
        char *end = stpcpy(child, path);
        stpcpy(end[-1] == '/' ? end : stpcpy(end, "/"), name);
        walk(child, entries[i]->d_type);
    }
    free(entries);
    free(path);
}

/* Whatever is named and is no folder is read, a pipe too. */
static void walk_from(const char *path)
{
    struct stat status;
    walk(allocated(strdup(path)),
         !stat(path, &status) && S_ISDIR(status.st_mode) ? DT_DIR : DT_REG);
}

static void print_results(tally total, int64_t files, double seconds, unsigned workers)
{
    printf("%" PRId64 " files, %.1f MB in %.3f s: %.0f MB/s, %.0f files/s\n", files,
           (double)total.bytes / 1e6, seconds, (double)total.bytes / 1e6 / seconds,
           (double)files / seconds);
    double percent = total.bytes ? 100 / (double)total.bytes : 0;
    int64_t by_spares = total.bytes;
    for (unsigned i = 0; i < workers; i++) {
        printf("worker %u counted %.1f%%\n", i, (double)bytes_by_worker[i] * percent);
        by_spares -= bytes_by_worker[i];
    }
    if (by_spares)
        printf("spare threads counted %.1f%%\n", (double)by_spares * percent);
    printf("%" PRId64 " %" PRId64 " %" PRId64 " total\n", total.lines, total.words, total.bytes);
    check(fflush(stdout) ? -errno : 0, "print");
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: count PATH...");
    ramie_time start = ramie_now();
    ramie_config settings;
    ramie_io listener;
    ramie_server *server;
    check(ramie_settings(&settings), "start the runtime");
    check(ramie_space_new(&space), "make a space");
    check(ramie_chan_new(&paths, sizeof(char *), 4096), "make a channel");
    check(ramie_listen(&listener, "127.0.0.1:0", NULL), "listen on loopback");
    check(ramie_local_address(listener, &server_address), "listen on loopback");
    check(ramie_serve(&server, listener, &(ramie_serve_options){.handler = serve_client}), "serve");
    for (unsigned i = 0; i < settings.workers; i++)
        check(ramie_spawn(NULL, count_jobs, NULL), "spawn");
    unsigned client_count = settings.workers < MAX_CLIENTS / 4 ? 4 * settings.workers : MAX_CLIENTS;
    static client clients[MAX_CLIENTS];
    for (unsigned i = 0; i < client_count; i++)
        check(ramie_spawn(&clients[i].fiber, send_files, &clients[i]), "spawn");

    for (int i = 1; i < argc; i++)
        walk_from(argv[i]);
    ramie_chan_close(paths);

    tally total = {};
    int64_t files = 0;
    for (unsigned i = 0; i < client_count; i++) {
        check(ramie_join(clients[i].fiber, NULL, RAMIE_FOREVER), "run a client");
        tally_add(&total, clients[i].total);
        files += clients[i].files;
    }
    print_results(total, files, (double)(ramie_now() - start) / RAMIE_SECOND, settings.workers);

    ramie_server_drain(server, RAMIE_FOREVER);
    ramie_space_close(space);
    ramie_stop(RAMIE_FOREVER);
    ramie_space_free(space);
    ramie_chan_free(paths);
    return any_unreadable;
}
