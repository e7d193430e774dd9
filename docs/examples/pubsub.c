/* pubsub ADDRESS:PORT: publish and subscribe, in lines of text.
 *
 *   SUB topic, UNSUB topic   answered with OK
 *   PUB topic text           answered with OK; each subscriber gets MSG topic text
 *
 * Each connection has a reader fiber, which runs its commands, and a writer fiber, which empties
 * its outbox. A client that holds others up for too long with a full outbox is dropped. */
#include "serving.h"

#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/queue.h>

#define MAX_LINE 4096
#define MAX_SUBSCRIPTIONS 64
#define OUTBOX_SIZE 1024
/* For how long others will wait in all, until the client has next caught up. With none, a burst
 * would drop a healthy client whose writer has merely not had its turn. */
#define PATIENCE (250 * RAMIE_MILLISECOND)

typedef struct message {
    atomic_size_t holders;
    size_t size;
    char line[];
} message;

typedef struct subscription {
    LIST_ENTRY(subscription) link;
    struct topic *topic; /* NULL in a free one */
    struct client *client;
} subscription;

typedef struct topic {
    char *name;
    LIST_HEAD(, subscription) subscriptions;
} topic;

typedef struct client {
    ramie_io io;
    ramie_chan *outbox; /* of message pointers */
    _Atomic int64_t patience;
    subscription subscriptions[MAX_SUBSCRIPTIONS];
} client;

static ramie_rwlock registry_lock;
static void *registry; /* a tsearch() tree of topics */

static message *compose(const char *kind, const char *topic_name, const char *text)
{
    size_t room = strlen(kind) + strlen(topic_name) + strlen(text) + sizeof "  \n";
    message *made = malloc(sizeof *made + room);
    if (made) {
        atomic_init(&made->holders, 1);
        made->size = *topic_name ? snprintf(made->line, room, "%s %s %s\n", kind, topic_name, text)
                                 : snprintf(made->line, room, "%s\n", kind);
    }
    return made;
}

static void release(message *held)
{
    if (atomic_fetch_sub(&held->holders, 1) == 1)
        free(held);
}

/* Wakes both of the client's fibers with errors. */
static void drop(client *to)
{
    ramie_chan_close(to->outbox);
    ramie_close(to->io);
}

static void deliver(client *to, message *item)
{
    atomic_fetch_add(&item->holders, 1);
    int error = ramie_chan_send(to->outbox, &item, RAMIE_NOWAIT);
    if (error == -ETIMEDOUT) {
        ramie_time start = ramie_now();
        error = ramie_chan_send(to->outbox, &item, start + to->patience);
        to->patience -= ramie_now() - start;
    }
    if (error)
        atomic_fetch_sub(&item->holders, 1);
    if (error == -ETIMEDOUT)
        drop(to);
}

static void *write_outbox(void *arg)
{
    client *self = arg;
    ramie_stream stream = {.io = self->io};
    for (message *item; !ramie_chan_recv(self->outbox, &item, RAMIE_FOREVER);) {
        bool failed = ramie_stream_write(&stream, item->line, item->size, RAMIE_FOREVER) < 0;
        release(item);
        if (!failed && !ramie_chan_length(self->outbox)) {
            failed = ramie_stream_flush(&stream, RAMIE_FOREVER);
            self->patience = PATIENCE;
        }
        if (failed) {
            drop(self);
            break;
        }
    }
    ramie_stream_release(&stream);
    return NULL;
}

/* ---- The registry. Its callers hold the lock. ---- */

static int compare_topics(const void *first, const void *second)
{
    return strcmp(((const topic *)first)->name, ((const topic *)second)->name);
}

static topic *find_topic(char *name)
{
    topic **found = tfind(&(topic){.name = name}, &registry, compare_topics);
    return found ? *found : NULL;
}

static topic *add_topic(const char *name)
{
    topic *added = calloc(1, sizeof *added + strlen(name) + 1);
    if (!added)
        return NULL;
    added->name = memcpy(added + 1, name, strlen(name) + 1);
    if (tsearch(added, &registry, compare_topics))
        return added; // NOLINT(clang-analyzer-unix.Malloc): the tree has it
    free(added);
    return NULL;
}

/* With a NULL topic, finds a free one. */
static subscription *find_subscription(client *self, const topic *to)
{
    for (int i = 0; i < MAX_SUBSCRIPTIONS; i++)
        if (self->subscriptions[i].topic == to)
            return &self->subscriptions[i];
    return NULL;
}

static const char *subscribe(client *self, char *name)
{
    topic *to = find_topic(name);
    if (to && find_subscription(self, to))
        return "OK";
    subscription *slot = find_subscription(self, NULL);
    if (!slot)
        return "ERR too many subscriptions";
    if (!to && !(to = add_topic(name)))
        return "ERR out of memory";
    *slot = (subscription){.topic = to, .client = self};
    LIST_INSERT_HEAD(&to->subscriptions, slot, link);
    return "OK";
}

static void unsubscribe(subscription *slot)
{
    topic *from = slot ? slot->topic : NULL;
    if (!from)
        return;
    LIST_REMOVE(slot, link);
    slot->topic = NULL;
    if (LIST_EMPTY(&from->subscriptions)) {
        tdelete(from, &registry, compare_topics);
        free(from);
    }
}

/* ---- Commands. Each returns its answer. ---- */

static const char *publish(char *name, const char *text)
{
    message *item = compose("MSG", name, text);
    if (!item)
        return "ERR out of memory";
    ramie_rwlock_read_lock(&registry_lock);
    topic *to = find_topic(name);
    for (subscription *at = to ? LIST_FIRST(&to->subscriptions) : NULL; at;
         at = LIST_NEXT(at, link))
        deliver(at->client, item);
    ramie_rwlock_read_unlock(&registry_lock);
    release(item);
    return "OK";
}

/* NULL for a blank line. */
static const char *run_command(client *self, char *line)
{
    char *rest;
    char *verb = strtok_r(line, " \t", &rest), *name = strtok_r(NULL, " \t", &rest);
    if (!verb)
        return NULL;
    if (name && !strcasecmp(verb, "PUB"))
        return publish(name, rest);
    bool joining = !strcasecmp(verb, "SUB");
    if (!name || rest[strspn(rest, " \t")] || (!joining && strcasecmp(verb, "UNSUB") != 0))
        return "ERR expected SUB topic, UNSUB topic or PUB topic text";
    const char *result = "OK";
    ramie_rwlock_write_lock(&registry_lock);
    if (joining)
        result = subscribe(self, name);
    else
        unsubscribe(find_subscription(self, find_topic(name)));
    ramie_rwlock_write_unlock(&registry_lock);
    return result;
}

/* A client that is slow to read its answers holds up only itself, so this waits without limit. */
static void answer(client *self, const char *text)
{
    message *item = text ? compose(text, "", "") : NULL;
    if (item && ramie_chan_send(self->outbox, &item, RAMIE_FOREVER))
        free(item);
} // NOLINT(clang-analyzer-unix.Malloc): the outbox has it

static void read_commands(client *self)
{
    ramie_stream stream = {.io = self->io, .limit = MAX_LINE};
    char *line;
    ssize_t size;
    /* A line that was cut off must not be published, so it needs its line end. */
    while ((size = ramie_stream_read_until(&stream, &line, "\n", 1, RAMIE_FOREVER)) >= 0) {
        if (size && line[size - 1] == '\r')
            line[--size] = '\0';
        answer(self, strlen(line) == (size_t)size ? run_command(self, line) : "ERR zero byte");
    }
    if (size == -EMSGSIZE)
        answer(self, "ERR line too long");
    else if (ramie_stream_buffered(&stream))
        answer(self, "ERR the last line has no line end");
    ramie_stream_release(&stream);
}

static ramie_serve_next serve_client(ramie_connection *connection)
{
    client self = {.io = connection->io, .patience = PATIENCE};
    ramie_fiber *writer;
    if (ramie_chan_new(&self.outbox, sizeof(message *), OUTBOX_SIZE))
        return RAMIE_SERVE_CLOSE;
    if (!ramie_spawn(&writer, write_outbox, &self)) {
        read_commands(&self);
        ramie_rwlock_write_lock(&registry_lock);
        for (int i = 0; i < MAX_SUBSCRIPTIONS; i++)
            unsubscribe(&self.subscriptions[i]);
        ramie_rwlock_write_unlock(&registry_lock);
        ramie_chan_close(self.outbox);
        if (ramie_join(writer, NULL, ramie_after(DRAIN_TIME)))
            ramie_cancel_and_join(writer, NULL);
        linger(self.io);
    }
    for (message *item; !ramie_chan_recv(self.outbox, &item, RAMIE_NOWAIT);)
        release(item);
    ramie_chan_free(self.outbox);
    return RAMIE_SERVE_CLOSE;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: pubsub ADDRESS:PORT");
    return serve_until_signal(argv[1], &(ramie_serve_options){.handler = serve_client});
}
