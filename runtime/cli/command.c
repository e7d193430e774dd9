#include "cli/command.h"

#include "remote/number.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void ramie_say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "ramie: %s\n", text);
}

ramie_exit ramie_misused(const ramie_command *command)
{
    (void)fprintf(stderr, "Usage: ramie %s %s\nTry 'ramie %s --help'.\n", command->name,
                  command->arguments, command->name);
    return RAMIE_EXIT_ERROR;
}

bool ramie_option_size(const char *name, const char *text, size_t *size)
{
    static const char units[] = "KMG";
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    bool ends_well =
        !*end ||
        (unit && (!end[1] || strcasecmp(end + 1, "B") == 0 || strcasecmp(end + 1, "iB") == 0));
    if (!isdigit((unsigned char)*text) || !ends_well || number == 0 ||
        number > (size_t)PTRDIFF_MAX >> shift) {
        ramie_say("%s needs a whole number above 0, such as 500 or 64M, not '%s'", name, text);
        return false;
    }
    *size = number << shift;
    return true;
}

bool ramie_option_seconds(const char *name, const char *text, int64_t *nanoseconds)
{
    if (ramie_parse_seconds(text, strlen(text), nanoseconds) && *nanoseconds >= 0)
        return true;
    ramie_say("%s needs seconds, such as 10 or 0.5, not '%s'", name, text);
    return false;
}
