#include "inspect/quote.h"

#include <stdio.h>
#include <string.h>

/* The length of the well-formed sequence that starts here (RFC 3629), or 0. */
static size_t sequence_length(const unsigned char *at, size_t room)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t length = *at < 0x80   ? 1
                    : *at < 0xC0 ? 0
                    : *at < 0xE0 ? 2
                    : *at < 0xF0 ? 3
                    : *at < 0xF8 ? 4
                                 : 0;
    if (length <= 1 || length > room)
        return length == 1;
    uint32_t point = *at & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3F);
    }
    return point >= least[length] && point <= 0x10FFFF && point >> 11 != 0x1B ? length : 0;
}

ramie_quoted ramie_quote(const char *text, size_t size)
{
    ramie_quoted quoted;
    char *out = quoted.text;
    const unsigned char *at = (const unsigned char *)text;
    const unsigned char *end = at + (size < RAMIE_QUOTE_LIMIT ? size : RAMIE_QUOTE_LIMIT);
    *out++ = '"';
    for (size_t length; at < end; at += length ? length : 1) {
        length = sequence_length(at, (size_t)(end - at));
        if (!length || *at < ' ' || *at == 0x7F) {
            out += sprintf(out, "\\u%04x", length ? *at : 0xFFFD);
            continue;
        }
        if (*at == '"' || *at == '\\')
            *out++ = '\\';
        out = mempcpy(out, at, length);
    }
    stpcpy(out, size > RAMIE_QUOTE_LIMIT ? "...\"" : "\"");
    return quoted;
}
