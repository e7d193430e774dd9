/* A Regexp that is all ASCII takes on the encoding of each text, so it is compiled for an encoding
 * when it first meets one. Compiled programs are published once and never change.
 *
 * Oniguruma counts backtracking, but not the steps of a scan that leaves nothing to go back to. So
 * call-outs look at the clock: on entering a look-ahead or an atomic group and, in a long text, at
 * each starting position. And since any backtrack may be followed by a scan of the whole text, a
 * search is allowed few at first, and run again with more only if there is time for them. */
#include "remote/drb/regexp.h"

#include "remote/drb/fault.h"
#include "remote/json_syntax.h"
#include "sys/atomic.h"
#include "sys/memory.h"

#include <ramie/lock.h>

#include <oniguruma.h>

enum {
    /* These three keep Oniguruma's recursion within a fiber's stack. It counts two levels a group.
     */
    MAX_SOURCE = 64 * 1024,
    MAX_SOURCE_WITH_CALLS = 2048,
    MAX_PARSE_DEPTH = 100,

    BASE_RETRIES = 2 * 1000 * 1000,
    RETRIES_A_BYTE = 32,
    MAX_BACKTRACK_STACK = 1 << 21,
    FIRST_STEPS = 1 << 25, /* backtracks, times the size of the text */
    FEWEST_RETRIES = 4,
    LONG_TEXT = 2048,
    BASE_NS = 1000 * 1000 * 1000,
    NS_A_BYTE = 500,

    /* Ruby's options. The first three are Oniguruma's too. */
    SYNTAX_OPTIONS = ONIG_OPTION_IGNORECASE | ONIG_OPTION_EXTEND | ONIG_OPTION_MULTILINE,
    FIXED_ENCODING = 16,

    /* The most bytes that translate() makes of one. */
    GROWTH = 7
};

static const struct {
    const char *name;
    OnigEncoding encoding;
} encodings[] = {
    [RAMIE_RUBY_BINARY] = {"ASCII-8BIT", ONIG_ENCODING_ASCII},
    [RAMIE_RUBY_ASCII] = {"US-ASCII", ONIG_ENCODING_ASCII},
    [RAMIE_RUBY_UTF8] = {"UTF-8", ONIG_ENCODING_UTF8},
    {"ISO-8859-1", ONIG_ENCODING_ISO_8859_1},
    {"ISO-8859-2", ONIG_ENCODING_ISO_8859_2},
    {"ISO-8859-5", ONIG_ENCODING_ISO_8859_5},
    {"ISO-8859-7", ONIG_ENCODING_ISO_8859_7},
    {"ISO-8859-9", ONIG_ENCODING_ISO_8859_9},
    {"ISO-8859-15", ONIG_ENCODING_ISO_8859_15},
    {"Windows-1251", ONIG_ENCODING_CP1251},
    {"Windows-1252", ONIG_ENCODING_ISO_8859_1},
    {"KOI8-R", ONIG_ENCODING_KOI8_R},
    {"EUC-JP", ONIG_ENCODING_EUC_JP},
    {"EUC-KR", ONIG_ENCODING_EUC_KR},
    {"Shift_JIS", ONIG_ENCODING_SJIS},
    {"Windows-31J", ONIG_ENCODING_SJIS},
    {"Big5", ONIG_ENCODING_BIG5},
    {"GBK", ONIG_ENCODING_GB18030},
    {"GB18030", ONIG_ENCODING_GB18030},
};

enum {
    ENCODINGS = RAMIE_COUNT_OF(encodings)
};

struct ramie_regexp {
    const ramie_ruby *object;
    size_t encoding; /* the only one that it takes, or ENCODINGS if it takes any */
    _Atomic(OnigRegex) programs[ENCODINGS][2]; /* for short texts, and for long ones */
};

static OnigSyntaxType timed_syntax;
static const char callout[] = "(?{.})";

static int start_oniguruma(void *)
{
    OnigEncoding used[ENCODINGS];
    for (size_t i = 0; i < ENCODINGS; i++)
        used[i] = encodings[i].encoding;
    if (onig_initialize(used, ENCODINGS) != ONIG_NORMAL)
        return -ENOMEM;
    onig_set_parse_depth_limit(MAX_PARSE_DEPTH);
    onig_copy_syntax(&timed_syntax, ONIG_SYNTAX_RUBY);
    onig_set_syntax_op2(&timed_syntax, onig_get_syntax_op2(&timed_syntax) |
                                           ONIG_SYN_OP2_QMARK_BRACE_CALLOUT_CONTENTS);
    return 0;
}

/* Its place in `encodings`, or ENCODINGS. */
static size_t encoding_of(const ramie_ruby *text)
{
    size_t i = text->encoding;
    const ramie_ruby *name = ramie_ruby_field(text, "encoding");
    while (text->encoding == RAMIE_RUBY_NAMED && i < ENCODINGS &&
           !ramie_ruby_spells(name, RAMIE_RUBY_STRING, encodings[i].name))
        i++;
    return i;
}

static bool is_valid(const ramie_ruby *text, size_t encoding)
{
    const OnigUChar *bytes = (const OnigUChar *)text->as.bytes;
    if (encoding == RAMIE_RUBY_UTF8)
        return ramie_is_utf8(text->as.bytes, text->size);
    return onigenc_is_valid_mbc_string(encodings[encoding].encoding, bytes, bytes + text->size);
}

/* In Ruby these stand for ASCII alone, while \b and [[:word:]] know Unicode. None of Oniguruma's
 * options draws that line. */
static const char *ascii_class(char escape)
{
    static const char escapes[] = "wWdDsS";
    static const char *const classes[] = {"[0-9A-Z_a-z]", "[^0-9A-Z_a-z]",  "[0-9]",
                                          "[^0-9]",       "[\\t-\\r\\x20]", "[^\\t-\\r\\x20]"};
    const char *found = escape ? strchr(escapes, escape) : NULL;
    return found ? classes[found - escapes] : NULL;
}

/* Ruby's \u{41 42} is Oniguruma's \x{41}\x{42}. `*next` is just after the brace. */
static char *translate_code_points(char *out, const char **next, const char *end)
{
    bool is_open = false;
    while (*next < end) {
        char letter = *(*next)++;
        bool separates = letter == ' ' || letter == '\t' || letter == '}';
        if (is_open == separates)
            out = stpcpy(out, is_open ? "}" : "\\x{");
        is_open = !separates;
        if (letter == '}')
            break;
        if (is_open)
            *out++ = letter;
    }
    return out;
}

/* Where in the source a parenthesis is only a character. */
typedef struct nesting {
    size_t classes;
    bool in_comment;
} nesting;

/* Given each unescaped character in turn, tells whether a look-ahead or atomic group opens there.
 */
static bool opens_scan(nesting *within, const char *start, const char *at, const char *end)
{
    if (within->in_comment) {
        within->in_comment = *at != ')';
    } else if (*at == '[') {
        within->classes++;
    } else if (*at == ']' && within->classes) {
        const char *before = at - (at[-1] == '^' ? 2 : 1);
        bool is_first = *before == '[' && (before == start || before[-1] != '\\');
        within->classes -= !is_first;
    } else if (!within->classes && end - at > 2 && at[0] == '(' && at[1] == '?') {
        within->in_comment = at[2] == '#';
        return at[2] == '=' || at[2] == '!' || at[2] == '>';
    }
    return false;
}

/* Rewrites valid source where Ruby's dialect is not Oniguruma's, and returns the end of `out`. */
static char *translate(char *out, const ramie_ruby *source, OnigEncoding encoding)
{
    const char *next = source->as.bytes, *end = next + source->size;
    nesting within = {};
    while (next < end) {
        if (*next == '\\' && end - next >= 2) {
            const char *class = ascii_class(next[1]);
            if (class) {
                out = stpcpy(out, class);
                next += 2;
                continue;
            }
            if (end - next > 2 && next[1] == 'u' && next[2] == '{') {
                next += 3;
                out = translate_code_points(out, &next, end);
                continue;
            }
            *out++ = *next++;
        } else if (opens_scan(&within, source->as.bytes, next, end)) {
            out = stpcpy(mempcpy(out, next, 3), callout);
            next += 3;
            continue;
        }
        ptrdiff_t size = ONIGENC_MBC_ENC_LEN(encoding, (const OnigUChar *)next);
        size = size < end - next ? size : end - next;
        out = mempcpy(out, next, size);
        next += size;
    }
    return out;
}

static int compile(const ramie_ruby *object, OnigEncoding encoding, bool timed, OnigRegex *program)
{
    size_t capacity = GROWTH * object->size + sizeof callout;
    char *source = ramie_alloc(capacity);
    if (!source)
        return -ENOMEM;
    char *end = translate(timed ? stpcpy(source, callout) : source, object, encoding);
    int result =
        onig_new(program, (OnigUChar *)source, (OnigUChar *)end, object->options & SYNTAX_OPTIONS,
                 encoding, &timed_syntax, &(OnigErrorInfo){});
    ramie_free(source, capacity);
    if (result == ONIGERR_PARSE_DEPTH_LIMIT_OVER)
        return RAMIE_DRB_LARGE_REGEXP;
    return result == ONIG_NORMAL ? 0 : result == ONIGERR_MEMORY ? -ENOMEM : RAMIE_DRB_BAD_REGEXP;
}

static int program_for(ramie_regexp *regexp, size_t encoding, bool timed, OnigRegex *program)
{
    _Atomic(OnigRegex) *place = &regexp->programs[encoding][timed];
    /* Acquire: pairs with the swap below. */
    if ((*program = ramie_load(place, acquire)))
        return 0;
    OnigRegex compiled;
    int error = compile(regexp->object, encodings[encoding].encoding, timed, &compiled);
    if (error)
        return error;
    /* Release publishes it to the load above; a loser acquires the winner's. */
    if (ramie_cas(place, program, compiled, acq_rel))
        *program = compiled;
    else
        onig_free(compiled);
    return 0;
}

int ramie_regexp_new(ramie_drb_arena *arena, const ramie_ruby *object, ramie_regexp **regexp)
{
    static ramie_once started;
    int error = ramie_once_call(&started, start_oniguruma, NULL);
    if (error)
        return error;
    if (object->size > MAX_SOURCE ||
        (object->size > MAX_SOURCE_WITH_CALLS && memmem(object->as.bytes, object->size, "\\g", 2)))
        return RAMIE_DRB_LARGE_REGEXP;
    bool is_fixed = object->options & FIXED_ENCODING || !ramie_ruby_is_ascii(object);
    size_t encoding = is_fixed ? encoding_of(object) : RAMIE_RUBY_UTF8;
    if (encoding == ENCODINGS || !is_valid(object, encoding))
        return RAMIE_DRB_BAD_REGEXP;
    /* A program is far larger than its source, and links can ask for many. */
    if (!ramie_drb_charge(arena, 512 * (object->size + 1)) ||
        !(*regexp = ramie_drb_allocate(arena, sizeof **regexp)))
        return arena->error;
    **regexp = (ramie_regexp){.object = object, .encoding = is_fixed ? encoding : ENCODINGS};
    return program_for(*regexp, encoding, false, &(OnigRegex){});
}

void ramie_regexp_free(ramie_regexp *regexp)
{
    /* Relaxed: every search has ended. */
    for (size_t i = 0; regexp && i < 2 * ENCODINGS; i++)
        onig_free(ramie_load(&regexp->programs[i / 2][i % 2], relaxed));
}

static int check_clock(OnigCalloutArgs *, void *deadline)
{
    return ramie_now() < *(ramie_time *)deadline ? ONIG_CALLOUT_SUCCESS : ONIG_ABORT;
}

static int run(OnigRegex program, const ramie_ruby *text, bool timed)
{
    OnigMatchParam *limits = onig_new_match_param();
    if (!limits)
        return -ENOMEM;
    ramie_time began = ramie_now(), deadline = began + BASE_NS + (int64_t)NS_A_BYTE * text->size;
    onig_set_match_stack_limit_size_of_match_param(limits, MAX_BACKTRACK_STACK);
    onig_set_progress_callout_of_match_param(limits, check_clock);
    onig_set_callout_user_data_of_match_param(limits, &deadline);
    const OnigUChar *start = (const OnigUChar *)text->as.bytes, *end = start + text->size;
    const unsigned long most = BASE_RETRIES + (unsigned long)RETRIES_A_BYTE * text->size;
    int result;
    for (unsigned long retries = FEWEST_RETRIES + FIRST_STEPS / (text->size + 1UL);; retries *= 2) {
        retries = retries < most ? retries : most;
        onig_set_retry_limit_in_match_of_match_param(limits, retries);
        onig_set_retry_limit_in_search_of_match_param(limits, timed ? most : retries);
        result =
            onig_search_with_param(program, start, end, start, end, NULL, ONIG_OPTION_NONE, limits);
        bool wants_more = result == ONIGERR_RETRY_LIMIT_IN_MATCH_OVER ||
                          (result == ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER && !timed);
        if (!wants_more || retries == most)
            break;
        ramie_time now = ramie_now();
        if (now + (now - began) >= deadline)
            break;
        began = now;
    }
    onig_free_match_param(limits);
    if (result >= 0 || result == ONIG_MISMATCH)
        return result >= 0;
    return result == ONIGERR_MEMORY ? -ENOMEM : RAMIE_DRB_SLOW_REGEXP;
}

int ramie_regexp_search(ramie_regexp *regexp, const ramie_ruby *text)
{
    bool is_fixed = regexp->encoding != ENCODINGS;
    size_t encoding = is_fixed ? regexp->encoding : RAMIE_RUBY_UTF8;
    if (!ramie_ruby_is_ascii(text)) {
        encoding = encoding_of(text);
        if (encoding != ENCODINGS && !is_valid(text, encoding))
            return RAMIE_DRB_INVALID_TEXT;
        if (encoding == ENCODINGS || (is_fixed && encoding != regexp->encoding))
            return RAMIE_DRB_INCOMPATIBLE_TEXT;
    }
    OnigRegex program;
    bool timed = text->size > LONG_TEXT;
    int error = program_for(regexp, encoding, timed, &program);
    if (error)
        return error == -ENOMEM ? error : RAMIE_DRB_INCOMPATIBLE_TEXT;
    return run(program, text, timed);
}
