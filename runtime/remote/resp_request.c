#include "remote/resp_request.h"

#include "remote/number.h"
#include "sys/base.h"

enum {
    MOST_DIGITS = 18,
    LINE_END = 2
};

/* Reads a line of `type` and a count. Returns its size, 0 if it is not all there, or -1. */
static int read_count(const char *at, size_t size, char type, size_t *count)
{
    if (size == 0)
        return 0;
    if (*at != type)
        return -1;
    size_t i = 1;
    for (*count = 0; i < size && i <= MOST_DIGITS && (unsigned char)(at[i] - '0') < 10; i++)
        *count = *count * 10 + (size_t)(at[i] - '0');
    if (size - i < LINE_END)
        return 0;
    return i > 1 && at[i] == '\r' && at[i + 1] == '\n' ? (int)i + LINE_END : -1;
}

/* Until a request is complete the buffer may move, so each word's `text` is an offset. */
static void locate_words(ramie_request_reader *reader, const char *data, size_t count)
{
    ramie_word *words = (ramie_word *)(void *)reader->words.data;
    count = words ? count : 0;
    for (size_t i = 0; i < count; i++)
        words[i].text = data + (uintptr_t)words[i].text;
    if (count < 2 || !ramie_word_is(words[0], "TAG") ||
        !ramie_parse_integer(words[1].text, words[1].size, &reader->tag) || reader->tag < 0)
        reader->tag = -1;
}

static size_t word_count(const ramie_request_reader *reader)
{
    return reader->words.size / sizeof(ramie_word);
}

void ramie_request_refuse(ramie_request_reader *reader, const char *data, int error)
{
    if (reader->refusal || !reader->begun)
        return;
    locate_words(reader, data, word_count(reader) - (reader->string_left > 0));
    reader->refusal = error;
}

static ramie_request_progress pause_at(ramie_request_reader *reader, size_t at, size_t *used)
{
    bool keeps = reader->begun && !reader->refusal;
    reader->scanned = keeps ? at : 0;
    *used = keeps ? 0 : at;
    return RAMIE_REQUEST_PARTIAL;
}

static void begin_word(ramie_request_reader *reader, const char *data, size_t at, size_t size)
{
    if (!reader->refusal) {
        if (at + size + LINE_END > reader->limit || word_count(reader) == RAMIE_RESP_MAX_WORDS)
            ramie_request_refuse(reader, data, -E2BIG);
        else if (!ramie_output_room(&reader->words, sizeof(ramie_word)))
            ramie_request_refuse(reader, data, -ENOMEM);
        else
            ramie_output_add(&reader->words, &(ramie_word){(const char *)at, size},
                             sizeof(ramie_word));
    }
    reader->words_left--;
    reader->string_left = size + LINE_END;
}

ramie_request_progress ramie_request_read(ramie_request_reader *reader, const char *data,
                                          size_t size, size_t *used)
{
    size_t at = reader->scanned, count;
    if (!reader->begun) {
        /* `redis-cli --pipe` puts a blank line before its last request. */
        while (at < size && (data[at] == '\r' || data[at] == '\n'))
            at++;
        int line = at > 0 ? 0 : read_count(data, size, '*', &count);
        if (line <= 0)
            return line < 0 ? RAMIE_REQUEST_MALFORMED : pause_at(reader, at, used);
        at = (size_t)line;
        reader->begun = true;
        reader->words_left = count;
        reader->words.size = 0;
        reader->refusal = 0;
    }
    while (reader->string_left > 0 || reader->words_left > 0) {
        if (reader->string_left == 0) {
            int line = read_count(data + at, size - at, '$', &count);
            if (line <= 0)
                return line < 0 ? RAMIE_REQUEST_MALFORMED : pause_at(reader, at, used);
            at += (size_t)line;
            begin_word(reader, data, at, count);
        }
        if (size - at < reader->string_left) {
            /* The line end stays to be checked whole. */
            size_t text_left = reader->string_left - LINE_END;
            size_t passed = size - at < text_left ? size - at : text_left;
            reader->string_left -= passed;
            return pause_at(reader, at + passed, used);
        }
        at += reader->string_left;
        reader->string_left = 0;
        if (memcmp(data + at - LINE_END, "\r\n", LINE_END) != 0)
            return RAMIE_REQUEST_MALFORMED;
    }
    if (!reader->refusal)
        locate_words(reader, data, word_count(reader));
    reader->begun = false;
    reader->scanned = 0;
    *used = at;
    return RAMIE_REQUEST_COMPLETE;
}
