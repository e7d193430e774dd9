#include "remote/drb/term.h"

#include "remote/drb/fault.h"
#include "remote/drb/number.h"
#include "remote/drb/order.h"

#include <math.h>
#include <time.h>

/* More than this counts as unlimited, and so nothing overflows. */
static const double century = 100 * 365 * 86400.0;

static const ramie_drb_term unlimited = {RAMIE_FOREVER, INT32_MAX *RAMIE_SECOND};
static const ramie_drb_term ended = {RAMIE_NOWAIT, -1};

static int read_seconds(const ramie_ruby *sec, ramie_drb_term *term)
{
    double seconds;
    *term = ended;
    if (!sec || sec->type == RAMIE_RUBY_NIL) {
        *term = unlimited;
    } else if (sec->type == RAMIE_RUBY_TRUE) {
        term->expires = RAMIE_SECOND;
    } else if (ramie_ruby_to_double(sec, &seconds)) {
        if (isnan(seconds))
            return RAMIE_DRB_NOT_A_TIME;
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        int64_t ns = (int64_t)ceil(fmax(-century, fmin(seconds, century)) * (double)RAMIE_SECOND);
        term->deadline = seconds > century ? RAMIE_FOREVER
                         : ns > 0          ? ramie_after(ns)
                                           : RAMIE_NOWAIT;
        term->expires = now.tv_sec * RAMIE_SECOND + now.tv_nsec + ns;
    }
    return 0;
}

int ramie_drb_ask_renewer(ramie_drb_line *line, const ramie_drb_remote *renewer,
                          ramie_drb_term *term)
{
    ramie_drb_arena arena = ramie_drb_arena_for(line->service);
    ramie_drb_frame answer;
    int error = ramie_drb_ask(line, &arena, renewer, "renew", ramie_list(NULL, 0), &answer);
    *term = ended;
    if (!error)
        error = read_seconds(answer.object, term);
    ramie_drb_arena_free(&arena);
    return error == RAMIE_DRB_RAISED ? 0 : error;
}

int ramie_drb_term_of(ramie_drb_line *line, ramie_drb_arena *arena, const ramie_ruby *sec,
                      ramie_drb_term *term, ramie_drb_remote *renewer)
{
    *renewer = (ramie_drb_remote){};
    if (!ramie_drb_is_reference(sec))
        return read_seconds(sec, term);
    int error = ramie_drb_remote_of(arena, sec, renewer);
    if (!error)
        error = ramie_drb_ask_renewer(line, renewer, term);
    if (error || term->deadline == RAMIE_NOWAIT || term->deadline == RAMIE_FOREVER)
        renewer->port = 0;
    return error;
}

int64_t ramie_drb_lifetime(ramie_drb_term term, bool has_renewer)
{
    if (term.deadline == RAMIE_FOREVER)
        return RAMIE_FOREVER;
    if (term.deadline <= RAMIE_NOWAIT)
        return -1;
    int64_t left = term.deadline - ramie_now() + (has_renewer ? 2 * RAMIE_DRB_PATIENCE : 0);
    return left > 0 ? left : -1;
}

void ramie_drb_write_expiry(ramie_marshal *out, ramie_drb_term term)
{
    if (term.expires < 0)
        ramie_marshal_tag(out, RAMIE_RUBY_NIL);
    else
        ramie_marshal_time(out, term.expires);
}
