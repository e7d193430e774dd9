/* The ordered parallel map.
 *
 * Each runner reads an item, maps it while it is in its cache, and goes back for another. Items lie
 * in a ring of slots. A slot is written after two arrivals, its own mapping and the writing of the
 * slot before it, by whichever runner arrives second; so no runner waits to write.
 *
 * Each runner queues the next once it has an item. That one starts only when a worker has nothing
 * else to do, so there are as many runners as idle workers and waiting stages call for. */
#include "sched/wait.h"
#include "task/loop.h"

#include <ramie/lock.h>
#include <ramie/scope.h>
#include <ramie/sync.h>

enum {
    IN_FLIGHT_PER_WORKER = 8
};

typedef struct slot {
    _Atomic unsigned arrivals;
    int status; /* of the mapping */
    alignas(max_align_t) char item[];
} slot;

typedef struct stream {
    ramie_pipeline stages;
    void *arg;
    ramie_parallel_options options;
    ramie_scope *scope;
    char *slots;
    size_t stride;
    _Atomic bool ended; /* read no more; relaxed, as only a reader under the lock needs it */

    alignas(RAMIE_CACHE_LINE) ramie_mutex reading; /* protects the next three */
    uint64_t read;
    size_t runners;
    int read_status;
    ramie_semaphore room; /* slots that are free */

    alignas(RAMIE_CACHE_LINE) uint64_t written; /* passes from arrival to arrival */
    int write_status;
} stream;

static slot *slot_at(const stream *self, uint64_t position)
{
    return (slot *)(void *)(self->slots + position % self->stages.max_in_flight * self->stride);
}

static int run(void *argument);

static int add_runner(stream *self)
{
    ramie_spawn_options options = {.stack_size = self->options.stack_size};
    return ramie_scope_spawn_with(self->scope, run, self, &options, RAMIE_FOREVER);
}

/* Under the lock. */
static slot *read_item(stream *self)
{
    if (ramie_load(&self->ended, relaxed))
        return NULL;
    slot *next = slot_at(self, self->read);
    int status = ramie_semaphore_acquire(&self->room, 1, RAMIE_FOREVER);
    if (status == 0 && !ramie_load(&self->ended, relaxed))
        status = self->stages.read(self->arg, next->item);
    if (status > 0) {
        self->read++;
        return next;
    }
    self->read_status = status;
    ramie_store(&self->ended, true, relaxed);
    return NULL;
}

static bool arrives_second(slot *at)
{
    /* Acquire and release: hands the item, or the turn to write, to the other arrival. */
    return ramie_fetch_add(&at->arrivals, 1, acq_rel);
}

/* Writes from a slot that has just been mapped onwards, as far as it is the caller's turn. */
static int write_items(stream *self, slot *at)
{
    for (; arrives_second(at); at = slot_at(self, self->written)) {
        self->write_status = at->status;
        if (!self->write_status) {
            self->written++;
            self->write_status = self->stages.write(self->arg, at->item);
        }
        if (self->write_status)
            return self->write_status;
        ramie_store(&at->arrivals, 0, relaxed);
        ramie_semaphore_release(&self->room, 1);
    }
    return 0;
}

static int run(void *argument)
{
    stream *self = argument;
    void *scratch;
    if (!ramie_scratch_new(&self->options, &scratch))
        return -ENOMEM;

    int status = 0;
    for (bool first = true; status == 0; first = false) {
        ramie_mutex_lock(&self->reading);
        slot *at = read_item(self);
        bool adds = at && first && self->runners++ < self->stages.max_in_flight;
        ramie_mutex_unlock(&self->reading);
        if (!at)
            break;
        /* Without another runner the stream only goes slower. */
        if (adds)
            (void)add_runner(self);

        at->status = self->stages.map(self->arg, at->item, scratch);
        if (at->status)
            ramie_store(&self->ended, true, relaxed);
        status = write_items(self, at);
    }
    ramie_free(scratch, self->options.scratch_size);
    return status;
}

static int run_stream(stream *self)
{
    int status = ramie_scope_open(&self->scope, NULL);
    if (status < 0)
        return status;
    ramie_semaphore_init(&self->room, (uint32_t)self->stages.max_in_flight);
    ramie_store(&slot_at(self, 0)->arrivals, 1, relaxed);
    self->runners = 1;
    status = add_runner(self);
    int closed = ramie_scope_close(self->scope);

    for (uint64_t i = self->written; self->stages.discard && i < self->read; i++)
        self->stages.discard(self->arg, slot_at(self, i)->item);
    if (status || closed)
        return status ? status : closed;
    return self->read_status;
}

int ramie_parallel_map(const ramie_pipeline *pipeline, void *arg,
                       const ramie_parallel_options *options)
{
    if (!pipeline || !pipeline->read || !pipeline->map || !pipeline->write ||
        pipeline->item_size > RAMIE_MAX_BLOCK || pipeline->max_in_flight > UINT32_MAX)
        return -EINVAL;
    stream self = {.stages = *pipeline, .arg = arg};
    int status = ramie_parallel_choose(options, &self.options);
    if (status == 0 && !pipeline->max_in_flight) {
        ramie_config settings = {};
        status = ramie_settings(&settings);
        self.stages.max_in_flight = (size_t)IN_FLIGHT_PER_WORKER * settings.workers;
    }
    if (status < 0)
        return status;

    /* A line apart at least, so that neighbours do not share one. */
    self.stride =
        (sizeof(slot) + pipeline->item_size + 2 * RAMIE_CACHE_LINE - 1) & -RAMIE_CACHE_LINE;
    if (self.stages.max_in_flight > RAMIE_MAX_BLOCK / self.stride)
        return -EINVAL;
    size_t size = self.stages.max_in_flight * self.stride;
    self.slots = ramie_alloc_zeroed(size);
    if (!self.slots)
        return -ENOMEM;
    status = run_stream(&self);
    ramie_free(self.slots, size);
    return status;
}
