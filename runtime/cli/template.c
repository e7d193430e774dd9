#include "cli/template.h"

#include "remote/json.h"
#include "remote/number.h"

/* A stretch of a word. */
typedef struct piece {
    const char *text;
    size_t size;
    bool is_placeholder; /* then `text` includes the braces */
} piece;

static size_t digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* The size of the placeholder that starts here, or 0. */
static size_t placeholder_size(const char *text)
{
    if (*text != '{')
        return 0;
    if (text[1] == '.' && text[2] == '}')
        return 3;
    size_t size = 1 + digits(text + 1);
    for (size_t key; text[size] == '.' && (key = strcspn(text + size + 1, ".{}")) > 0;)
        size += 1 + key;
    return size > 1 && text[size] == '}' ? size + 1 : 0;
}

/* Takes a piece off the front of a word that is not empty. */
static piece next_piece(const char **word)
{
    const char *text = *word;
    size_t size = *text == '{' ? placeholder_size(text + 1) : 0;
    if (size && text[1 + size] == '}') {
        *word += size + 2;
        return (piece){text + 1, size, false};
    }
    size = placeholder_size(text);
    bool is_placeholder = size > 0;
    if (!is_placeholder)
        size = strncmp(text, "${", 2) == 0 ? 2 : 1 + strcspn(text + 1, "${");
    *word += size;
    return (piece){text, size, is_placeholder};
}

static const ramie_value *part_of(const ramie_value *whole, const char *name, size_t size)
{
    int64_t index = 0;
    bool is_index = ramie_parse_integer(name, size, &index);
    if (whole->kind == RAMIE_KIND_LIST)
        return is_index && index >= 0 && index < whole->size ? &whole->as.items[index] : NULL;
    const ramie_value *part = ramie_map_find(*whole, ramie_text(RAMIE_KIND_STRING, name, size));
    if (!part)
        part = ramie_map_find(*whole, ramie_text(RAMIE_KIND_SYMBOL, name, size));
    return part || !is_index ? part : ramie_map_find(*whole, ramie_integer(index));
}

/* In a pattern, it stops at a wildcard. */
static const ramie_value *follow(const ramie_value *value, piece placeholder)
{
    const char *name = placeholder.text + 1;
    name += *name == '.';
    while (value && value->kind < RAMIE_KIND_ANY && *name != '}') {
        size_t size = strcspn(name, ".}");
        value = part_of(value, name, size);
        name += size + (name[size] == '.');
    }
    return value;
}

int ramie_template_check(char *const *words, ramie_fields pattern, ramie_problem *problem)
{
    for (size_t i = 0; words[i]; i++)
        for (const char *word = words[i]; *word;) {
            piece next = next_piece(&word);
            if (next.is_placeholder && i == 0)
                return ramie_fail(problem, -EINVAL, "a tuple may not name the program to run");
            if (next.is_placeholder && !follow(&pattern, next))
                return ramie_fail(problem, -EINVAL,
                                  "no tuple of that pattern has %.*s (fields count from 0); for "
                                  "the text itself, double the braces",
                                  (int)next.size, next.text);
        }
    return 0;
}

/* Returns what is wrong with the value, or NULL. */
static const char *add_value(ramie_output *argument, const ramie_value *value)
{
    if (!value)
        return "is missing";
    if (value->kind == RAMIE_KIND_BLOB)
        return "is an object that only its writer's language can read";
    if (value->kind != RAMIE_KIND_STRING && value->kind != RAMIE_KIND_SYMBOL &&
        value->kind != RAMIE_KIND_BYTES)
        return ramie_json_print(argument, *value) == -ENOTSUP ? "has no text" : NULL;
    ramie_output_add(argument, value->as.text, value->size);
    return memchr(value->as.text, 0, value->size) ? "holds a zero byte" : NULL;
}

static int fill_word(const char *word, ramie_fields tuple, ramie_output *argument,
                     ramie_problem *problem)
{
    while (*word) {
        piece next = next_piece(&word);
        const char *fault = NULL;
        if (next.is_placeholder)
            fault = add_value(argument, follow(&tuple, next));
        else
            ramie_output_add(argument, next.text, next.size);
        if (fault)
            return ramie_fail(problem, -EINVAL, "%.*s %s", (int)next.size, next.text, fault);
    }
    ramie_output_byte(argument, 0);
    return argument->failed ? -ENOMEM : 0;
}

int ramie_template_fill(char *const *words, ramie_fields tuple, ramie_arena *arena,
                        const char ***arguments, ramie_problem *problem)
{
    size_t count = 0;
    while (words[count])
        count++;
    const char **filled = *arguments = ramie_arena_alloc(arena, (count + 1) * sizeof *filled);
    if (!filled)
        return -ENOMEM;
    filled[count] = NULL;
    ramie_output argument = {};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        argument.size = 0;
        result = fill_word(words[i], tuple, &argument, problem);
        char *copy = result == 0 ? ramie_arena_alloc(arena, argument.size) : NULL;
        if (copy)
            filled[i] = memcpy(copy, argument.data, argument.size);
        else if (result == 0)
            result = -ENOMEM;
    }
    ramie_output_free(&argument);
    return result;
}
