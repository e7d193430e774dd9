/* Why a call failed. Functions here return these beside negative errno values, and
 * ramie_drb_write_exception() turns either kind into what Ruby raises. */
#pragma once

#include "remote/drb/marshal.h"

typedef enum ramie_drb_fault {
    RAMIE_DRB_NO_METHOD = -5000,
    RAMIE_DRB_NO_OBJECT,
    RAMIE_DRB_ARITY,
    RAMIE_DRB_TOO_MANY_ARGUMENTS,

    RAMIE_DRB_NOT_A_TUPLE,
    RAMIE_DRB_BAD_KEY,
    RAMIE_DRB_BAD_INDEX,
    RAMIE_DRB_NO_INDEX,
    RAMIE_DRB_NO_KEY,
    RAMIE_DRB_NOT_A_TIME,
    RAMIE_DRB_NO_BLOCK,
    RAMIE_DRB_EXPIRED,
    RAMIE_DRB_CANCELED,

    RAMIE_DRB_CROWDED,
    RAMIE_DRB_MISSED,
    RAMIE_DRB_BAD_REGEXP,
    RAMIE_DRB_LARGE_REGEXP,
    RAMIE_DRB_SLOW_REGEXP,
    RAMIE_DRB_INVALID_TEXT,
    RAMIE_DRB_INCOMPATIBLE_TEXT,

    RAMIE_DRB_BAD_URI,
    RAMIE_DRB_UNREACHABLE,
    RAMIE_DRB_HUNG_UP,
    RAMIE_DRB_RAISED /* by a call-back, which sent the exception */
} ramie_drb_fault;

/* Writes an exception as the object of a stream. `subject`, a string or symbol, may be NULL. */
void ramie_drb_write_exception(ramie_marshal *out, int error, const ramie_ruby *subject);

/* The same for any class and message. */
void ramie_drb_write_error(ramie_marshal *out, const char *class_name, const char *message);
