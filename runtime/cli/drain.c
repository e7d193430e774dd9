/* Invariant: a tuple leaves the space only once it has been printed. Each round leases some, prints
 * them, and acknowledges them. */
#include "cli/drain.h"

#include "cli/client.h"
#include "cli/tenure.h"
#include "remote/json.h"

/* Rounds grow only while they print less than this. */
enum {
    SMALL_ROUND_BYTES = 512 << 10
};

/* How soon a tuple comes back if this process is killed while it prints. */
static const int64_t printing_lease = 5 * RAMIE_SECOND;

/* Returns how many it has printed, having said why if that is not all. */
static size_t print(const ramie_tenure *held, size_t *bytes)
{
    ramie_output text = {};
    size_t done = 0, whole_lines = 0;
    int result = 0;
    while (done < held->count &&
           (result = ramie_json_print(&text, ramie_tuple_fields(held->tuples[done]))) == 0) {
        ramie_output_byte(&text, '\n');
        whole_lines = text.size;
        done++;
    }
    *bytes = text.size = whole_lines;
    bool written = ramie_cli_print(&text);
    ramie_output_free(&text);
    ramie_cli_status(result, "print the tuple");
    return written ? done : 0;
}

typedef struct drain {
    ramie_space *space;
    ramie_fields pattern;
    size_t width; /* of the next round */
    size_t taken; /* in the last */
} drain;

static ramie_exit run_round(drain *self, ramie_time deadline)
{
    ramie_tuple *tuples[RAMIE_TENURE_MOST];
    ramie_lease leases[RAMIE_TENURE_MOST];
    ramie_tenure held = {.tuples = tuples, .leases = leases, .count = self->width};
    int result = ramie_tenure_begin(&held, self->space, self->pattern, printing_lease, deadline);
    if (result < 0)
        return ramie_cli_status(result, "take");
    size_t bytes, printed = print(&held, &bytes);
    result = ramie_tenure_acknowledge(&held, printed, NULL);
    ramie_tenure_give_back(&held, printed);
    ramie_tenure_free(&held);

    self->taken = printed;
    if (bytes >= SMALL_ROUND_BYTES)
        self->width = (self->width + 1) / 2;
    else
        self->width = 2 * self->width < RAMIE_TENURE_MOST ? 2 * self->width : RAMIE_TENURE_MOST;
    ramie_exit status = ramie_cli_status(result, "remove the tuple that was printed");
    return printed < held.count ? RAMIE_EXIT_ERROR : status;
}

/* A short round mostly means that the matches are used up. It then takes only as many more as it
 * counts, lest it follow a writer for ever. */
static ramie_exit take_the_rest(drain *self)
{
    ramie_exit status;
    size_t asked;
    do {
        asked = self->width;
        status = run_round(self, RAMIE_NOWAIT);
    } while (status == RAMIE_EXIT_SUCCESS && self->taken == asked);
    if (status != RAMIE_EXIT_SUCCESS)
        return status;
    int64_t left = ramie_space_count(self->space, self->pattern);
    status = ramie_cli_status(left, "take");
    for (; status == RAMIE_EXIT_SUCCESS && left > 0; left -= (int64_t)self->taken)
        status = run_round(self, RAMIE_NOWAIT);
    return status;
}

ramie_exit ramie_cli_drain(ramie_space *space, ramie_fields pattern, bool all, ramie_time deadline)
{
    drain self = {space, pattern, .width = 1};
    ramie_exit status = run_round(&self, deadline);
    if (status != RAMIE_EXIT_SUCCESS || !all)
        return status;
    status = take_the_rest(&self);
    return status == RAMIE_EXIT_TIMEOUT ? RAMIE_EXIT_SUCCESS : status;
}
