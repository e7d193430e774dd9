/* fibonacci [COUNT]: prints the first COUNT Fibonacci numbers (10), drawn from an endless
 * generator. It uses a coroutine alone, and so starts no thread. */
#include <ramie.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The 95th does not fit in 64 bits. */
enum {
    MAX_COUNT = 94
};

static void *fibonacci(void *)
{
    for (uint64_t current = 0, next = 1;;) {
        ramie_coro_yield(&current);
        next += current;
        current = next - current;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    const char *text = argc > 1 ? argv[1] : "10";
    char *end;
    long count = strtol(text, &end, 10);
    if (argc > 2 || end == text || *end || count < 0 || count > MAX_COUNT) {
        fprintf(stderr, "usage: fibonacci [COUNT], with COUNT from 0 to %d\n", MAX_COUNT);
        return 2;
    }

    ramie_coro *numbers;
    int error = ramie_coro_new(&numbers, fibonacci);
    if (error) {
        fprintf(stderr, "fibonacci: %s\n", strerror(-error));
        return 1;
    }
    for (void *number; count > 0 && ramie_coro_resume(numbers, NULL, &number) == 1; count--)
        printf("%" PRIu64 "\n", *(uint64_t *)number);
    ramie_coro_free(numbers);
    return 0;
}
