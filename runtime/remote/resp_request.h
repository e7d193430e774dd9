/* Finds requests, each an array of bulk strings, in bytes that arrive in pieces. It looks at no
 * byte of a string, and at a line only until that is complete. */
#pragma once

#include "remote/resp.h"

/* Ready once `limit` is set and the rest zeroed. */
typedef struct ramie_request_reader {
    size_t limit; /* bytes of one request */

    /* Of the request in progress: the error for which it is being skipped, or 0. */
    int refusal;
    /* The number after TAG if it has one, else -1. */
    int64_t tag;
    /* Its ramie_words. They are valid once it is complete, unless it was refused. */
    ramie_output words;

    /* The rest is private. */
    size_t scanned; /* bytes of it that have been looked at and are still in the buffer */
    size_t words_left, string_left;
    bool begun;
} ramie_request_reader;

typedef enum ramie_request_progress {
    RAMIE_REQUEST_PARTIAL,
    RAMIE_REQUEST_COMPLETE,
    RAMIE_REQUEST_MALFORMED /* nothing after it can be understood */
} ramie_request_progress;

/* Reads on in `data`, which begins with the bytes not yet used up, and may have moved. Sets `*used`
 * to how many more are: a complete request's, or what has been skipped. Only a partial request with
 * none used needs more bytes. */
ramie_request_progress ramie_request_read(ramie_request_reader *reader, const char *data,
                                          size_t size, size_t *used);

/* Has the request in progress, which begins at `data`, skipped from now on. */
void ramie_request_refuse(ramie_request_reader *reader, const char *data, int error);
