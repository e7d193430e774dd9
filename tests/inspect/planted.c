/* A user's program, on the public API alone. Its argument plants a bug for a checker to find. */
#include <ramie.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIBERS = 8,
    ITEMS = 50
};

static ramie_mutex lock;
static ramie_chan *channel;
static ramie_space *space;
static long total, unguarded;
static atomic_int racers;

static void *produce(void *unused)
{
    for (int64_t i = 0; i < ITEMS; i++) {
        int64_t *item = malloc(sizeof *item);
        *item = i;
        ramie_chan_send(channel, &item, RAMIE_FOREVER);
        ramie_sleep(1000);
    }
    return unused;
}

static void *consume(void *unused)
{
    for (int64_t *item, value; !ramie_chan_recv(channel, &item, RAMIE_FOREVER); free(item)) {
        ramie_space_write(space, RAMIE_TUPLE("item", *item), RAMIE_FOREVER);
        ramie_yield();
        ramie_space_take(space, RAMIE_TUPLE("item", &value), RAMIE_FOREVER);
        ramie_mutex_lock(&lock);
        total += value;
        ramie_mutex_unlock(&lock);
    }
    return unused;
}

__attribute__((noinline)) static void *planted_overflow(void *size)
{
    volatile char *block = malloc((size_t)size);
    ramie_sleep(1000);
    block[(size_t)size] = 1;
    free((void *)block);
    return NULL;
}

/* Each waits for the other, so that they are on two threads. */
__attribute__((noinline)) static void *planted_race(void *unused)
{
    atomic_fetch_add_explicit(&racers, 1, memory_order_relaxed);
    while (atomic_load_explicit(&racers, memory_order_relaxed) < 2)
        ;
    for (int i = 0; i < 1000; i++)
        ++*(volatile long *)&unguarded;
    return unused;
}

int main(int argc, char **argv)
{
    const char *bug = argc > 1 ? argv[1] : "";
    if (ramie_chan_new(&channel, sizeof(int64_t *), 4) || ramie_space_new(&space))
        return 2;
    ramie_fiber *producers[FIBERS];
    for (int i = 0; i < FIBERS; i++)
        if (ramie_spawn(&producers[i], produce, NULL) || ramie_spawn(NULL, consume, NULL))
            return 2;
    for (int i = 0; i < FIBERS; i++)
        ramie_join(producers[i], NULL, RAMIE_FOREVER);
    ramie_chan_close(channel);
    if (!strcmp(bug, "overflow"))
        ramie_spawn(NULL, planted_overflow, (void *)10);
    for (int i = 0; i < 2 && !strcmp(bug, "race"); i++)
        ramie_spawn(NULL, planted_race, NULL);
    ramie_stop(RAMIE_FOREVER);
    ramie_chan_free(channel);
    ramie_space_free(space);
    return total == FIBERS * ITEMS * (ITEMS - 1) / 2 ? 0 : 2;
}
