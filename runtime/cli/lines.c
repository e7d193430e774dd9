#include "cli/lines.h"

#include "cli/command.h"
#include "remote/problem.h"

#include <ramie/file.h>

#include <fcntl.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 256 << 20
};

bool ramie_lines_open(ramie_lines *lines, const char *path)
{
    *lines = (ramie_lines){.stream.limit = LONGEST_LINE};
    bool is_input = strcmp(path, "-") == 0;
    int result = is_input ? ramie_adopt(&lines->stream.io, STDIN_FILENO)
                          : ramie_file_open(&lines->stream.io, path, O_RDONLY, 0, RAMIE_FOREVER);
    if (result < 0)
        ramie_say("cannot read %s: %s", is_input ? "the input" : path, ramie_error_text(result));
    return result == 0;
}

ssize_t ramie_lines_next(ramie_lines *lines, char **line, ramie_time deadline)
{
    /* Files that were joined have one each. */
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    for (;;) {
        ssize_t size = ramie_stream_read_line(&lines->stream, line, deadline);
        if (size < 0)
            return size;
        lines->number++;
        size_t skipped = strncmp(*line, byte_order_mark, 3) == 0 ? 3 : 0;
        skipped += strspn(*line + skipped, " \t\r");
        *line += skipped;
        if ((size_t)size > skipped)
            return size - (ssize_t)skipped;
    }
}

const char *ramie_lines_error_text(ssize_t error)
{
    return error == -EMSGSIZE ? "it is longer than 256 MiB" : ramie_error_text((int)error);
}

void ramie_lines_close(ramie_lines *lines)
{
    ramie_stream_release(&lines->stream);
    ramie_close(lines->stream.io);
}
