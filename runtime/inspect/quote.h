/* Users' text, made safe for a line of a dump or of a trace. */
#pragma once

#include "sys/base.h"

enum {
    RAMIE_QUOTE_LIMIT = 64
};

typedef struct ramie_quoted {
    char text[6 * RAMIE_QUOTE_LIMIT + sizeof "\"...\""];
} ramie_quoted;

/* A JSON string of the first RAMIE_QUOTE_LIMIT bytes. What is not UTF-8 becomes U+FFFD. */
ramie_quoted ramie_quote(const char *text, size_t size);
