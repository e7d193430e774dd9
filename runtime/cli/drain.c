/* Invariant: a tuple leaves the space only once it has been printed.
 *
 * That takes two round trips, so they are made in rounds, by a fiber for each tuple, and share the
 * connection's system calls. Leases are numbered as they are granted, which restores the order. */
#include "cli/drain.h"

#include "cli/client.h"
#include "cli/tenure.h"
#include "remote/json.h"

#include <stdlib.h>

enum {
    MOST_TUPLES = 256, /* in a round, which grows only while it prints less than this: */
    SMALL_ROUND_BYTES = 512 << 10
};

/* How soon a tuple comes back if this process is killed while it prints. */
static const int64_t printing_lease = 5 * RAMIE_SECOND;

typedef struct errand {
    struct round *round;
    ramie_fiber *fiber;
    ramie_tenure tenure;
    bool printed;
    int result;
} errand;

typedef struct round {
    ramie_space *space;
    ramie_fields pattern;
    ramie_time deadline;
    size_t width, printed_bytes;
    errand all[MOST_TUPLES];
} round;

static void *lease(void *argument)
{
    errand *self = argument;
    const round *own = self->round;
    self->result =
        ramie_tenure_begin(&self->tenure, own->space, own->pattern, printing_lease, own->deadline);
    return NULL;
}

static void *settle(void *argument)
{
    errand *self = argument;
    if (self->printed)
        self->result = ramie_tenure_acknowledge(&self->tenure, NULL);
    else
        ramie_space_unlease(self->round->space, self->tenure.lease.id);
    ramie_tenure_free(&self->tenure);
    return NULL;
}

/* Where a fiber cannot be had, it makes the call itself. */
static void run_together(void *(*fn)(void *), errand **errands, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ramie_spawn(&errands[i]->fiber, fn, errands[i]) < 0)
            errands[i]->fiber = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        if (!errands[i]->fiber || ramie_join(errands[i]->fiber, NULL, RAMIE_FOREVER) < 0)
            fn(errands[i]);
    }
}

static int by_lease(const void *first, const void *second)
{
    ramie_id one = (*(errand *const *)first)->tenure.lease.id;
    ramie_id other = (*(errand *const *)second)->tenure.lease.id;
    return (one > other) - (one < other);
}

/* Marks those that it has printed, and returns whether that is all. */
static bool print(round *self, errand **held, size_t count)
{
    ramie_output text = {0};
    size_t done = 0, whole_lines = 0;
    int result = 0;
    while (done < count &&
           (result = ramie_json_print(&text, ramie_tuple_fields(held[done]->tenure.tuple))) == 0) {
        ramie_output_byte(&text, '\n');
        whole_lines = text.size;
        done++;
    }
    self->printed_bytes = text.size = whole_lines;
    bool written = ramie_cli_print(&text);
    ramie_output_free(&text);
    for (size_t i = 0; i < count; i++)
        held[i]->printed = written && i < done;
    return ramie_cli_status(result, "print the tuple") == RAMIE_EXIT_SUCCESS && written;
}

/* Returns RAMIE_EXIT_TIMEOUT if it got fewer tuples than it asked for. */
static ramie_exit run_round(round *self)
{
    errand *held[MOST_TUPLES];
    size_t width = self->width;
    for (size_t i = 0; i < width; i++) {
        held[i] = &self->all[i];
        held[i]->round = self;
    }
    run_together(lease, held, width);
    size_t count = 0;
    int refusal = 0;
    for (size_t i = 0; i < width; i++) {
        if (held[i]->result == 0)
            held[count++] = held[i];
        else if (refusal == 0 || refusal == -ETIMEDOUT)
            refusal = held[i]->result;
    }
    qsort(held, count, sizeof *held, by_lease);

    bool printed = print(self, held, count);
    run_together(settle, held, count);
    for (size_t i = 0; i < count; i++) {
        if (held[i]->result < 0)
            return ramie_cli_status(held[i]->result, "remove the tuple that was printed");
    }
    return printed ? ramie_cli_status(refusal, "take") : RAMIE_EXIT_ERROR;
}

ramie_exit ramie_cli_drain(ramie_space *space, ramie_fields pattern, bool all, ramie_time deadline)
{
    round self = {.space = space, .pattern = pattern, .deadline = deadline, .width = 1};
    ramie_exit status = run_round(&self);
    if (status != RAMIE_EXIT_SUCCESS || !all)
        return status;
    self.deadline = RAMIE_NOWAIT;
    do {
        if (self.printed_bytes >= SMALL_ROUND_BYTES)
            self.width = (self.width + 1) / 2;
        else if (self.width < MOST_TUPLES)
            self.width *= 2;
    } while ((status = run_round(&self)) == RAMIE_EXIT_SUCCESS);
    return status == RAMIE_EXIT_TIMEOUT ? RAMIE_EXIT_SUCCESS : status;
}
