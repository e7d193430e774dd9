#include "remote/resp.h"

#include "remote/problem.h"

static const struct {
    const char *word; /* with the space after it */
    int error;
} errors[] = {
    {"ERR ", -EINVAL},    {"TOOBIG ", -E2BIG},           {"OOM ", -ENOMEM},
    {"STALE ", -ESTALE},  {"CLOSED ", -EPIPE},           {"FULL ", -ETIMEDOUT},
    {"LIMIT ", -ENOBUFS}, {"ABORTED ", -ECANCELED},      {"NOTSUP ", -ENOTSUP},
    {"NOAUTH ", -EACCES}, {"WRONGPASS ", -EKEYREJECTED}, {"NOPROTO ", -EPROTO},
    {"AWAY ", -ENOTCONN}, {"UNKNOWN ", -RAMIE_EUNKNOWN}, {"FAILED ", -EIO},
};

static void end_line(ramie_output *output)
{
    ramie_output_add(output, "\r\n", 2);
}

void ramie_resp_line(ramie_output *output, char type, int64_t number)
{
    ramie_output_byte(output, type);
    ramie_output_integer(output, number);
    end_line(output);
}

void ramie_resp_bulk(ramie_output *output, const char *text, size_t size)
{
    ramie_resp_line(output, '$', (int64_t)size);
    ramie_output_add(output, text, size);
    end_line(output);
}

/* Room is left for a length of two digits, and the contents move if it has more or fewer. */
static const char likely_header[] = {'$', '0', '0', '\r', '\n'};

size_t ramie_resp_begin_bulk(ramie_output *output)
{
    size_t start = output->size;
    ramie_output_add(output, likely_header, sizeof likely_header);
    return start;
}

void ramie_resp_end_bulk(ramie_output *output, size_t start)
{
    char text[32];
    if (!ramie_output_room(output, sizeof text) || output->failed)
        return;
    char *at = output->data + start;
    size_t size = output->size - start - sizeof likely_header;
    if (size >= 10 && size < 100) {
        at[1] = (char)('0' + size / 10);
        at[2] = (char)('0' + size % 10);
    } else {
        ramie_output header = {.data = text, .capacity = sizeof text};
        ramie_resp_line(&header, '$', (int64_t)size);
        memmove(at + header.size, at + sizeof likely_header, size);
        memcpy(at, text, header.size);
        output->size = start + header.size + size;
    }
    end_line(output);
}

static void put_number(ramie_output *output, int64_t number, const char *suffix)
{
    size_t start = ramie_resp_begin_bulk(output);
    ramie_output_integer(output, number);
    ramie_output_text(output, suffix);
    ramie_resp_end_bulk(output, start);
}

void ramie_resp_number(ramie_output *output, int64_t number)
{
    put_number(output, number, "");
}

void ramie_resp_seconds(ramie_output *output, int64_t nanoseconds)
{
    if (nanoseconds == RAMIE_FOREVER)
        ramie_resp_text(output, "inf");
    else if (nanoseconds % RAMIE_SECOND == 0)
        put_number(output, nanoseconds / RAMIE_SECOND, "");
    else
        put_number(output, nanoseconds, "e-9");
}

void ramie_resp_error(ramie_output *output, int error, const char *text)
{
    size_t i = 0;
    while (i < RAMIE_COUNT_OF(errors) - 1 && errors[i].error != error)
        i++;
    ramie_output_byte(output, '-');
    ramie_output_text(output, errors[i].word);
    for (; *text; text++)
        ramie_output_byte(output, *text >= ' ' && *text <= '~' ? *text : '?');
    end_line(output);
}

int ramie_resp_error_of(const char *line)
{
    for (size_t i = 0; i < RAMIE_COUNT_OF(errors); i++)
        if (strncmp(line, errors[i].word, strlen(errors[i].word)) == 0)
            return errors[i].error;
    return -EIO;
}
