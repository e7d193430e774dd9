/* sort: reads 64-bit integers, separated by white space, from standard input, sorts them on all
 * workers, and prints one a line. */
#include <ramie.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "merge_sort.h"

static void fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg)
{
    ramie_fork_join(left, left_arg, right, right_arg);
}

static int64_t *resize(int64_t *numbers, size_t count)
{
    int64_t *resized = reallocarray(numbers, count, sizeof *numbers);
    if (!resized)
        err(1, "%zu numbers", count);
    return resized;
}

static bool read_number(int64_t *number)
{
    char word[64], *end;
    if (scanf("%63s", word) != 1) {
        if (ferror(stdin))
            err(1, "standard input");
        return false;
    }
    errno = 0;
    *number = strtoll(word, &end, 10);
    if (end == word || *end || errno || end == word + sizeof word - 1)
        errx(1, "not a 64-bit integer: %s", word);
    return true;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        errx(2, "usage: %s < NUMBERS", argv[0]);
    size_t count = 0, room = 1024;
    int64_t *numbers = resize(NULL, room);
    while (read_number(&numbers[count])) {
        if (++count == room)
            numbers = resize(numbers, room *= 2);
    }

    int64_t *spare = resize(NULL, room);
    merge_sort(numbers, spare, count);

    for (size_t i = 0; i < count; i++)
        printf("%" PRId64 "\n", numbers[i]);
    if (fflush(stdout) || ferror(stdout))
        err(1, "standard output");
    free(numbers);
    free(spare);
    return 0;
}
