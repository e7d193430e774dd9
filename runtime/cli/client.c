#include "cli/client.h"

#include "remote/json.h"
#include "remote/number.h"

#include <stdio.h>

/* Output is written whenever this much has collected. */
enum {
    PRINT_BYTES = 64 << 10
};

ramie_space *ramie_cli_connect(const char *url)
{
    ramie_space *space;
    ramie_problem problem;
    if (ramie_space_connect_with(&space, url, NULL, &problem) == 0)
        return space;
    ramie_say("%s", problem.text);
    return NULL;
}

bool ramie_cli_pattern(const char *text, ramie_arena *arena, ramie_fields *pattern)
{
    ramie_problem problem;
    if (ramie_json_parse_pattern(text, strlen(text), arena, pattern, &problem) == 0)
        return true;
    ramie_say("the pattern %.100s: %s", text, problem.text);
    return false;
}

ramie_exit ramie_cli_status(int64_t result, const char *doing)
{
    if (result >= 0)
        return RAMIE_EXIT_SUCCESS;
    if (result == -ETIMEDOUT)
        return RAMIE_EXIT_TIMEOUT;
    return ramie_complain("cannot %s: %s", doing, ramie_error_text((int)result));
}

bool ramie_cli_print(ramie_output *text)
{
    size_t size = text->size;
    text->size = 0;
    if (!text->failed && (!size || fwrite(text->data, size, 1, stdout)) && fflush(stdout) == 0)
        return true;
    ramie_say("cannot write the output: %s", ramie_error_text(text->failed ? -ENOMEM : -errno));
    return false;
}

bool ramie_cli_print_tuples(ramie_tuple **tuples, size_t count, bool with_attachments)
{
    ramie_output text = {};
    bool printed = true;
    for (size_t i = 0; i < count && printed; i++) {
        int result = with_attachments ? ramie_json_print_whole(&text, tuples[i])
                                      : ramie_json_print(&text, ramie_tuple_fields(tuples[i]));
        ramie_output_byte(&text, '\n');
        printed = ramie_cli_status(result, "print a tuple") == RAMIE_EXIT_SUCCESS;
        if (printed && (text.size >= PRINT_BYTES || i + 1 == count))
            printed = ramie_cli_print(&text);
    }
    ramie_output_free(&text);
    ramie_tuples_free(tuples, count);
    return printed;
}

ramie_excerpt ramie_excerpt_of(ramie_value value)
{
    ramie_excerpt excerpt = {"?"};
    ramie_output json = {};
    if (ramie_json_print(&json, value) == 0) {
        bool fits = json.size < sizeof excerpt.text;
        size_t size = fits ? json.size : sizeof excerpt.text - sizeof "...";
        while (!fits && (json.data[size] & 0xc0) == 0x80)
            size--; /* to the start of a character */
        stpcpy(mempcpy(excerpt.text, json.data, size), fits ? "" : "...");
    }
    ramie_output_free(&json);
    return excerpt;
}

bool ramie_option_count(const char *name, const char *text, uint32_t least, uint32_t most,
                        uint32_t *count)
{
    int64_t number;
    if (!ramie_parse_integer(text, strlen(text), &number) || number < least || number > most) {
        ramie_say("%s needs a whole number from %u to %u, not '%s'", name, least, most, text);
        return false;
    }
    *count = (uint32_t)number;
    return true;
}

bool ramie_option_duration(const char *name, const char *text, int64_t *nanoseconds)
{
    if (!ramie_option_seconds(name, text, nanoseconds))
        return false;
    if (*nanoseconds == 0)
        ramie_say("%s needs more than 0 seconds", name);
    return *nanoseconds > 0;
}
