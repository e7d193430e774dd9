/* Writing RESP, the protocol of Redis, and the words by which errors cross it. */
#pragma once

#include "remote/buffer.h"

#include <ramie/space.h>

/* The most words of a request, and the largest COUNT. */
#define RAMIE_RESP_MAX_WORDS 65536
#define RAMIE_RESP_MAX_COUNT 10000

/* An id has so many bits, which a double can hold. */
#define RAMIE_ID_BITS 53

/* Part of a buffer. It has no terminator. */
typedef struct ramie_word {
    const char *text;
    size_t size;
} ramie_word;

/* Whether it is `keyword`, which is in capitals, in either case. */
static inline bool ramie_word_is(ramie_word word, const char *keyword)
{
    size_t i = 0;
    for (; i < word.size && keyword[i]; i++)
        if ((word.text[i] & ~0x20) != keyword[i])
            return false;
    return i == word.size && !keyword[i];
}

/* A line of a type byte and a number: ':' is an integer, and '*' starts an array. */
void ramie_resp_line(ramie_output *output, char type, int64_t number);

void ramie_resp_bulk(ramie_output *output, const char *text, size_t size);

static inline void ramie_resp_text(ramie_output *output, const char *text)
{
    ramie_resp_bulk(output, text, strlen(text));
}

/* Makes a bulk string of what is appended between the two. The second takes the first's result. */
size_t ramie_resp_begin_bulk(ramie_output *output);
void ramie_resp_end_bulk(ramie_output *output, size_t start);

/* Bulk strings of a number, and of a duration in seconds. */
void ramie_resp_number(ramie_output *output, int64_t number);
void ramie_resp_seconds(ramie_output *output, int64_t nanoseconds);

/* An error line: the word for the negative errno value, then `text` without control characters. */
void ramie_resp_error(ramie_output *output, int error, const char *text);

/* The negative errno value for such a line, given without its '-'. */
int ramie_resp_error_of(const char *line);
