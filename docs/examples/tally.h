/* Counts lines and words as GNU wc 9.1 does in the C locale, 64 bytes at a time.
 *
 * A word begins at a printable character that follows white space. Other bytes, such as those of
 * non-ASCII characters, neither begin a word nor end one. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>
#define TALLY_TARGET __attribute__((target("popcnt")))
#else
#define TALLY_TARGET
#endif

typedef struct tally {
    int64_t lines, words, bytes;
} tally;

static inline bool is_space(char byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline bool is_visible(char byte)
{
    return byte > ' ' && byte <= '~';
}

/* A bit for each of 64 bytes. */
typedef struct byte_classes {
    uint64_t newline, space, visible;
} byte_classes;

static inline byte_classes classify(const char *block)
{
    byte_classes found = {};
#ifdef __x86_64__
    typedef signed char lanes __attribute__((vector_size(16)));
#pragma GCC unroll 4
    for (int i = 0; i < 64; i += 16) {
        lanes bytes;
        memcpy(&bytes, block + i, sizeof bytes);
        lanes space = (bytes == ' ') | ((bytes > '\t' - 1) & (bytes < '\r' + 1));
        found.newline |= (uint64_t)_mm_movemask_epi8((__m128i)(bytes == '\n')) << i;
        found.space |= (uint64_t)_mm_movemask_epi8((__m128i)space) << i;
        found.visible |= (uint64_t)_mm_movemask_epi8((__m128i)((bytes > ' ') & (bytes < 127))) << i;
    }
#else
    for (int i = 0; i < 64; i++) {
        found.newline |= (uint64_t)(block[i] == '\n') << i;
        found.space |= (uint64_t)is_space(block[i]) << i;
        found.visible |= (uint64_t)is_visible(block[i]) << i;
    }
#endif
    return found;
}

/* `in_word` tells whether the text before this ended inside a word. */
TALLY_TARGET static inline tally tally_text(const char *text, size_t size, bool in_word)
{
    tally counted = {.bytes = (int64_t)size};
    uint64_t between_words = !in_word;
    char last[64] = {}; /* zero bytes count for nothing */
    memcpy(last, text + size / 64 * 64, size % 64);
    for (size_t at = 0; at < size; at += 64) {
        byte_classes block = classify(size - at >= 64 ? text + at : last);
        /* Marks the byte after each space. The addition carries a mark across the bytes that count
         * for nothing, and out of the block if they reach its end. */
        uint64_t marks;
        bool carried = __builtin_add_overflow(block.space << 1 | between_words,
                                              ~(block.space | block.visible), &marks);
        between_words = carried | block.space >> 63;
        counted.words += __builtin_popcountll(marks & block.visible);
        counted.lines += __builtin_popcountll(block.newline);
    }
    return counted;
}

/* What `in_word` is for the text that follows this. */
static inline bool ends_in_word(const char *text, size_t size, bool in_word)
{
    while (size--)
        if (is_space(text[size]) || is_visible(text[size]))
            return is_visible(text[size]);
    return in_word;
}

static inline void tally_add(tally *sum, tally part)
{
    *sum = (tally){sum->lines + part.lines, sum->words + part.words, sum->bytes + part.bytes};
}
