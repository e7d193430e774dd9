#include "remote/outbox.h"

#include <ramie/fiber.h>
#include <ramie/socket.h>

static void count_unsent(ramie_outbox *outbox, size_t change)
{
    ramie_bump(&outbox->unsent, change, relaxed);
    if (outbox->account)
        ramie_fetch_add(outbox->account, change, relaxed);
}

static void fail(ramie_outbox *outbox)
{
    ramie_store(&outbox->broken, true, relaxed);
    ramie_shutdown(outbox->io, SHUT_RDWR);
}

static bool write_all(ramie_outbox *outbox, const ramie_output *bytes)
{
    for (size_t done = 0; done < bytes->size;) {
        size_t left = bytes->size - done;
        size_t piece = left < 4 * RAMIE_SMALL_BUFFER ? left : 4 * RAMIE_SMALL_BUFFER;
        ssize_t written = ramie_write(outbox->io, bytes->data + done, piece, RAMIE_FOREVER);
        if (written < 0)
            return false;
        done += (size_t)written;
        if ((size_t)written >= RAMIE_SMALL_BUFFER)
            ramie_bump(&outbox->full_pieces, 1, relaxed);
    }
    return true;
}

static void *send_queued(void *argument)
{
    ramie_outbox *outbox = argument;
    /* The fibers that are ready may have something to add. */
    ramie_yield();
    ramie_mutex_lock(&outbox->lock);
    while (outbox->queued.size > 0) {
        ramie_output bytes = outbox->queued;
        outbox->queued = (ramie_output){};
        if (!ramie_load(&outbox->broken, relaxed)) {
            ramie_mutex_unlock(&outbox->lock);
            bool written = write_all(outbox, &bytes);
            ramie_mutex_lock(&outbox->lock);
            if (!written)
                fail(outbox);
        }
        count_unsent(outbox, -bytes.size);
        ramie_output_free(&bytes);
    }
    outbox->sending = false;
    ramie_cond_broadcast(&outbox->idle);
    ramie_mutex_unlock(&outbox->lock);
    return NULL;
}

static void queue(ramie_outbox *outbox, ramie_output *bytes, size_t skipped)
{
    if (!outbox->sending && ramie_spawn(NULL, send_queued, outbox) < 0) {
        fail(outbox);
        return;
    }
    outbox->sending = true;
    size_t before = outbox->queued.size;
    if (!outbox->queued.data && skipped == 0 && bytes->size >= RAMIE_SMALL_BUFFER) {
        outbox->queued = *bytes;
        *bytes = (ramie_output){};
    } else {
        ramie_output_add(&outbox->queued, bytes->data + skipped, bytes->size - skipped);
    }
    count_unsent(outbox, outbox->queued.size - before);
    if (outbox->queued.failed)
        fail(outbox);
}

static void deliver(ramie_outbox *outbox, ramie_output *bytes, bool at_once)
{
    if (bytes->size == 0 && !bytes->failed)
        return;
    ramie_mutex_lock(&outbox->lock);
    if (bytes->failed)
        fail(outbox);
    if (!ramie_load(&outbox->broken, relaxed)) {
        ssize_t written = at_once && !outbox->sending
                              ? ramie_write(outbox->io, bytes->data, bytes->size, RAMIE_NOWAIT)
                              : 0;
        if (written != (ssize_t)bytes->size)
            queue(outbox, bytes, written > 0 ? (size_t)written : 0);
    }
    ramie_mutex_unlock(&outbox->lock);
    if (bytes->capacity > 4 * RAMIE_SMALL_BUFFER || bytes->failed)
        ramie_output_free(bytes);
    bytes->size = 0;
}

void ramie_outbox_post(ramie_outbox *outbox, ramie_output *bytes)
{
    deliver(outbox, bytes, false);
}

void ramie_outbox_send(ramie_outbox *outbox, ramie_output *bytes)
{
    deliver(outbox, bytes, true);
}

void ramie_outbox_settle(ramie_outbox *outbox, ramie_time deadline)
{
    ramie_mutex_lock(&outbox->lock);
    while (outbox->sending && ramie_cond_wait(&outbox->idle, &outbox->lock, deadline) == 0)
        continue;
    if (outbox->sending)
        fail(outbox);
    ramie_shield_begin();
    while (outbox->sending)
        ramie_cond_wait(&outbox->idle, &outbox->lock, RAMIE_FOREVER);
    ramie_shield_end();
    ramie_mutex_unlock(&outbox->lock);
}
