/* Counts the atomic writes to a cache line that another thread wrote last, on synthetic machines of
 * more and more CPUs. Each worker has its own endless work, so these are the runtime's bookkeeping.
 *
 * A line that changes hands once or twice has only moved, as the garbage of a thread that pauses
 * does. One that keeps doing so is shared, and such writes must stay rare. */
#include "proof/hooks.h"
#include "support/scenario.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LINES = 1 << 22,
    OPERATIONS = 4000,
    WARM_UP = 1000,
    MOVES = 3
};

/* By a hash of the line's address; the rest of that tells collisions apart. */
static _Atomic uint64_t last_writers[LINES];
static _Atomic uint32_t handovers[LINES];
static atomic_long handed_writes, shared_writes, arrived, warm, finished;
static unsigned workers;
static thread_local bool counting;

void *ramie_steer_atomic(const volatile void *address, bool writes)
{
    if (writes) {
        uint64_t line = (uintptr_t)address / 64,
                 own = line << 16 | (uint16_t)(ramie_worker_index() + 1);
        size_t slot = line * 0x9E3779B97F4A7C15U >> 42;
        _Atomic uint64_t *entry = &last_writers[slot];
        uint64_t last = atomic_load_explicit(entry, memory_order_relaxed);
        if (last != own) {
            atomic_store_explicit(entry, own, memory_order_relaxed);
            if (counting && last >> 16 == line) {
                handed_writes++;
                shared_writes += ++handovers[slot] > MOVES;
            }
        }
    }
    return (void *)address;
}

static void *nothing(void *unused)
{
    return unused;
}

static void spawn_and_join(ramie_chan *own[2], ramie_space *space)
{
    (void)own, (void)space;
    scenario_join(scenario_spawn(nothing, NULL));
}

static void send_and_receive(ramie_chan *own[2], ramie_space *)
{
    CHECK_OK(ramie_chan_send(own[0], NULL, RAMIE_FOREVER));
    CHECK_OK(ramie_chan_recv(own[1], NULL, ramie_after(1000 * RAMIE_SECOND)));
}

static void write_and_take(ramie_chan *own[2], ramie_space *space)
{
    CHECK_OK(ramie_space_write(space, RAMIE_TUPLE((intptr_t)own, 1), RAMIE_FOREVER));
    CHECK_OK(ramie_space_take(space, RAMIE_TUPLE((intptr_t)own, RAMIE_ANY), RAMIE_FOREVER));
}

static void (*operation)(ramie_chan *own[2], ramie_space *space);

static void *answer(void *channels)
{
    ramie_chan **own = channels;
    while (!ramie_chan_recv(own[0], NULL, RAMIE_FOREVER))
        CHECK_OK(ramie_chan_send(own[1], NULL, RAMIE_FOREVER));
    return NULL;
}

/* Keeps its worker to itself until all have come, and lets the others have the real CPUs. */
static void meet(atomic_long *count)
{
    for (++*count; *count < workers;)
        usleep(1000);
}

static void *work(void *space)
{

    ramie_chan *own[2];
    meet(&arrived);
    for (int i = 0; i < 2; i++)
        CHECK_OK(ramie_chan_new(&own[i], 0, 1));
    ramie_fiber *partner = scenario_spawn(answer, own);
    for (int i = 0; i < WARM_UP + OPERATIONS; i++) {
        if (i == WARM_UP)
            meet(&warm);
        counting = i >= WARM_UP;
        operation(own, space);
    }
    counting = false;
    meet(&finished);
    CHECK_OK(ramie_cancel_and_join(partner, NULL));
    for (int i = 0; i < 2; i++)
        ramie_chan_free(own[i]);
    return NULL;
}

static void run_on(const char *machine)
{
    ramie_config settings = {.no_spares = true};
    ramie_space *space;
    setenv("HWLOC_SYNTHETIC", machine, 1);
    CHECK_OK(ramie_start(&settings));
    CHECK_OK(ramie_space_new(&space));
    memset((void *)handovers, 0, sizeof handovers);
    handed_writes = shared_writes = arrived = warm = finished = 0;
    for (unsigned i = 0; i < workers; i++)
        CHECK_OK(ramie_spawn(NULL, work, space));
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    ramie_space_free(space);
}

SCENARIO(bookkeeping_shares_no_more_lines_as_workers_grow)
{
    const struct {
        const char *name;
        void (*fn)(ramie_chan *own[2], ramie_space *space);
    } operations[] = {{"spawn and join", spawn_and_join},
                      {"send and receive", send_and_receive},
                      {"write and take", write_and_take}};
    const struct {
        unsigned cpus;
        const char *description;
    } machines[] = {{4, "core:4 pu:1"},
                    {64, "package:2 numa:2 l3:2 core:4 pu:2"},
                    {256, "package:2 numa:4 l3:2 core:8 pu:2"}};
    for (size_t i = 0; i < 3; i++) {
        operation = operations[i].fn;
        for (size_t j = 0; j < 3; j++) {
            char count[16];
            snprintf(count, sizeof count, "%u", workers = machines[j].cpus);
            setenv("RAMIE_WORKERS", count, 1);
            run_on(machines[j].description);
            double total = (double)OPERATIONS * workers, shared = (double)shared_writes / total;
            printf("  %s, %u workers: %.4f an operation, of which %.4f to shared lines\n",
                   operations[i].name, workers, (double)handed_writes / total, shared);
            fflush(stdout);
            CHECK(shared < 0.05);
        }
    }
}
