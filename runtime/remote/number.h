/* Numbers in text that has no terminator. Each accepts all of the text or nothing. */
#pragma once

#include <ramie/time.h>

/* Up to 18 decimal digits, perhaps after a minus sign. */
static inline bool ramie_parse_integer(const char *text, size_t size, int64_t *integer)
{
    bool negative = size > 0 && *text == '-';
    if (size == negative || size - negative > 18)
        return false;
    int64_t magnitude = 0;
    for (size_t i = negative; i < size; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        magnitude = magnitude * 10 + (text[i] - '0');
    }
    *integer = negative ? -magnitude : magnitude;
    return true;
}

/* Seconds with any fraction and exponent, rounded to nanoseconds but never to 0. "inf", and
 * whatever is too long to count, give RAMIE_FOREVER. */
bool ramie_parse_seconds(const char *text, size_t size, int64_t *nanoseconds);
