/* Channels as one thread sees them. tests/scenarios/ has the waiting. */
#include <ramie.h>

#include <criterion/criterion.h>

#include <limits.h>
#include <stdlib.h>

static ramie_chan *chan;

static void free_channel(void)
{
    ramie_chan_free(chan);
}

TestSuite(channel, .fini = free_channel);

static void open_channel(size_t item_size, size_t capacity)
{
    cr_assert_eq(ramie_chan_new(&chan, item_size, capacity), 0);
}

static int put(int item)
{
    return ramie_chan_send(chan, &item, RAMIE_NOWAIT);
}

/* The item, or the error. */
static int get(void)
{
    int item;
    int error = ramie_chan_recv(chan, &item, RAMIE_NOWAIT);
    return error ? error : item;
}

Test(channel, holds_exactly_its_capacity)
{
    open_channel(sizeof(int), 3);
    cr_assert_eq(ramie_chan_capacity(chan), 3);
    cr_assert_eq(ramie_chan_item_size(chan), sizeof(int));
    for (int i = 0; i < 3; i++)
        cr_assert_eq(put(i), 0);
    cr_assert_eq(put(3), -ETIMEDOUT);
    cr_assert_eq(ramie_chan_length(chan), 3);
    cr_assert_eq(get(), 0);
    cr_assert_eq(put(4), 0);
}

Test(channel, rendezvous_holds_nothing)
{
    open_channel(sizeof(int), 0);
    cr_assert_eq(put(1), -ETIMEDOUT);
    cr_assert_eq(ramie_chan_send(chan, &(int){1}, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    cr_assert_eq(get(), -ETIMEDOUT);
}

Test(channel, receivers_drain_a_closed_one)
{
    open_channel(sizeof(int), 4);
    cr_assert_eq(put(7), 0);
    cr_assert_not(ramie_chan_is_closed(chan));
    cr_assert_eq(ramie_chan_close(chan), 0);
    cr_assert(ramie_chan_is_closed(chan));
    cr_assert_eq(ramie_chan_close(chan), -EPIPE);
    cr_assert_eq(put(8), -EPIPE);
    cr_assert_eq(ramie_chan_send_many(chan, (int[]){8, 9}, 2, RAMIE_FOREVER), -EPIPE);
    cr_assert_eq(get(), 7);
    int untouched = 5;
    cr_assert_eq(ramie_chan_recv(chan, &untouched, RAMIE_FOREVER), -EPIPE);
    cr_assert_eq(ramie_chan_recv_many(chan, &untouched, 1, RAMIE_FOREVER), -EPIPE);
    cr_assert_eq(untouched, 5);
}

Test(channel, refuses_sizes_that_overflow)
{
    cr_assert_eq(ramie_chan_new(&chan, 8, SIZE_MAX / 8 + 2), -EOVERFLOW);
    cr_assert_eq(ramie_chan_new(&chan, 1, SIZE_MAX - 1), -EOVERFLOW);
    cr_assert_eq(ramie_chan_new(&chan, SIZE_MAX, RAMIE_UNBOUNDED), -EOVERFLOW);
    cr_assert_eq(ramie_chan_new(&chan, SIZE_MAX, 0), -EOVERFLOW);
    cr_assert_null(chan);
}

Test(channel, refuses_missing_items)
{
    open_channel(sizeof(int), 4);
    cr_assert_eq(ramie_chan_send(chan, NULL, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_chan_send_many(chan, NULL, 1, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_chan_send_many(chan, &(int){}, (size_t)INT_MAX + 1, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_chan_recv_many(chan, &(int){}, 0, RAMIE_FOREVER), -EINVAL);
    ramie_case sending = ramie_case_send(chan, NULL);
    cr_assert_eq(ramie_select(&sending, 1, RAMIE_FOREVER), 0);
    cr_assert_eq(sending.result, -EINVAL);
    cr_assert_eq(ramie_chan_length(chan), 0);
}

Test(channel, a_receive_into_nothing_drops_items)
{
    open_channel(sizeof(int), 4);
    cr_assert_eq(ramie_chan_send_many(chan, (int[]){1, 2, 3, 4, 5}, 5, RAMIE_NOWAIT), 4);
    cr_assert_eq(ramie_chan_recv(chan, NULL, RAMIE_NOWAIT), 0);
    cr_assert_eq(ramie_chan_recv_many(chan, NULL, 2, RAMIE_NOWAIT), 2);
    cr_assert_eq(get(), 4);
}

Test(channel, counts_items_of_no_size)
{
    open_channel(0, RAMIE_UNBOUNDED);
    cr_assert_eq(ramie_chan_send(chan, NULL, RAMIE_NOWAIT), 0);
    cr_assert_eq(ramie_chan_send_many(chan, NULL, INT_MAX, RAMIE_NOWAIT), INT_MAX);
    cr_assert_eq(ramie_chan_recv_many(chan, NULL, SIZE_MAX, RAMIE_NOWAIT), INT_MAX);
    cr_assert_eq(ramie_chan_length(chan), 1);
}

/* ---- Against a model: the channel holds the items numbered from `received` to `sent` ---- */

enum {
    MAX_BATCH = 40
};

typedef struct model {
    size_t item_size, capacity;
    size_t sent, received;
    unsigned char *items;
} model;

static unsigned char byte_of(size_t item, size_t offset)
{
    return (unsigned char)(item * 31 + offset * 7 + (item >> 8));
}

static int expected_count(size_t wanted, size_t possible)
{
    return possible ? (int)(wanted < possible ? wanted : possible) : -ETIMEDOUT;
}

static bool send_agrees(model *m, size_t count)
{
    for (size_t i = 0; i < count * m->item_size; i++)
        m->items[i] = byte_of(m->sent + i / m->item_size, i % m->item_size);
    int expected = expected_count(count, m->capacity - (m->sent - m->received));
    int result = count > 1 ? ramie_chan_send_many(chan, m->items, count, RAMIE_NOWAIT)
                           : ramie_chan_send(chan, m->items, RAMIE_NOWAIT);
    m->sent += expected > 0 ? expected : 0;
    return (result ? result : 1) == expected;
}

static bool receive_agrees(model *m, size_t room)
{
    int expected = expected_count(room, m->sent - m->received);
    int result = room > 1 ? ramie_chan_recv_many(chan, m->items, room, RAMIE_NOWAIT)
                          : ramie_chan_recv(chan, m->items, RAMIE_NOWAIT);
    size_t count = expected > 0 ? expected : 0;
    for (size_t i = 0; i < count * m->item_size; i++)
        if (m->items[i] != byte_of(m->received + i / m->item_size, i % m->item_size))
            return false;
    m->received += count;
    return (result ? result : 1) == expected;
}

static bool steps_agree(model *m, int steps, unsigned *seed)
{
    for (int step = 0; step < steps; step++) {
        size_t count = rand_r(seed) % 2 ? 1 : 1 + rand_r(seed) % MAX_BATCH;
        /* It fills for a while, then drains. */
        bool sends = rand_r(seed) % 10 < (step * 4 / steps % 2 ? 3 : 7);
        if (!(sends ? send_agrees(m, count) : receive_agrees(m, count)) ||
            ramie_chan_length(chan) != m->sent - m->received)
            return false;
    }
    return true;
}

Test(channel, agrees_with_a_model_at_every_size)
{
    static const size_t sizes[] = {0, 1, 3, 4, 8, 16, 100, 70000};
    static const size_t capacities[] = {1, 2, 7, 64, RAMIE_UNBOUNDED};
    unsigned seed = 1;
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        for (size_t c = 0; c < sizeof capacities / sizeof *capacities; c++) {
            model m = {sizes[s], capacities[c], .items = malloc(MAX_BATCH * sizes[s] + 1)};
            ramie_chan_free(chan);
            open_channel(m.item_size, m.capacity);
            bool agreed = steps_agree(&m, m.item_size > 100 ? 8 : 1000, &seed);
            free(m.items);
            cr_assert(agreed, "item size %zu, capacity %zu", m.item_size, m.capacity);
        }
    }
}
