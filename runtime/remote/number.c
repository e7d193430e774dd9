#include "remote/number.h"

#include "remote/json_syntax.h"

#include <math.h>

bool ramie_parse_seconds(const char *text, size_t size, int64_t *nanoseconds)
{
    int64_t whole;
    double seconds;
    if (ramie_parse_integer(text, size, &whole))
        seconds = (double)whole;
    else if (!ramie_parse_double(text, size, &seconds) || isnan(seconds))
        return false;
    double magnitude = fabs(seconds) * (double)RAMIE_SECOND;
    *nanoseconds = magnitude >= (double)INT64_MAX   ? RAMIE_FOREVER
                   : magnitude > 0 && magnitude < 1 ? 1
                                                    : (int64_t)(magnitude + 0.5);
    if (seconds < 0)
        *nanoseconds = -*nanoseconds;
    return true;
}
