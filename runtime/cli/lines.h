/* Reads JSON Lines as people save them: CRLF, blank lines, a byte order mark, no last line end. */
#pragma once

#include <ramie/stream.h>

typedef struct ramie_lines {
    ramie_stream stream;
    size_t number; /* of the line last read, from 1 */
} ramie_lines;

/* "-" is standard input. Says why if it cannot. */
bool ramie_lines_open(ramie_lines *lines, const char *path);

/* Gives the next line that is not blank, as ramie_stream_read_line() does. -ENODATA is the end. */
ssize_t ramie_lines_next(ramie_lines *lines, char **line, ramie_time deadline);

/* Words any other error of ramie_lines_next(), which is about the line after `number`. */
const char *ramie_lines_error_text(ssize_t error);

void ramie_lines_close(ramie_lines *lines);
