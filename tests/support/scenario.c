#include "support/scenario.h"

#include "sched/fiber.h"

#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
    const char *name;
    void (*run)(void);
} scenarios[128];
static size_t scenario_count;
static const char *running = "";

void scenario_register(const char *name, void (*run)(void))
{
    CHECK(scenario_count < RAMIE_COUNT_OF(scenarios));
    scenarios[scenario_count].name = name;
    scenarios[scenario_count++].run = run;
}

static double setting(const char *name)
{
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 1;
}

void scenario_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: %s (RAMIE_SEED=%.0f): ", file, line, running, setting("RAMIE_SEED"));
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

long scenario_size(long count)
{
    long size = (long)((double)count * setting("RAMIE_SCALE")) / (RAMIE_ASAN + RAMIE_TSAN ? 10 : 1);
    return size > 1 ? size : 1;
}

uint64_t scenario_seed(uint64_t stream)
{
    return ((uint64_t)setting("RAMIE_SEED") << 32) + stream;
}

uint64_t scenario_random(uint64_t *state, uint64_t bound)
{
    uint64_t mixed = *state += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return (mixed ^ (mixed >> 31)) % bound;
}

ramie_fiber *scenario_spawn(void *(*fn)(void *), void *arg)
{
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn(&fiber, fn, arg));
    return fiber;
}

void *scenario_join(ramie_fiber *fiber)
{
    void *result;
    CHECK_OK(ramie_join(fiber, &result, RAMIE_FOREVER));
    return result;
}

void scenario_spin(int64_t ns)
{
    for (ramie_time until = ramie_after(ns); ramie_now() < until;)
        ;
}

void scenario_await_parked(ramie_fiber *fiber)
{
    while (!(atomic_load(&fiber->waiter.word) & RAMIE_WAIT_OPEN) ||
           !atomic_load(&fiber->context.sp))
        ramie_yield();
}

int scenario_count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    CHECK(listing);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

static bool chosen(const char *name, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], name))
            return true;
    return argc == 1;
}

int main(int argc, char **argv)
{
    int passed = 0;
    for (size_t i = 0; i < scenario_count; i++) {
        if (!chosen(scenarios[i].name, argc, argv))
            continue;
        running = scenarios[i].name;
        printf("%s\n", running);
        fflush(stdout);
        scenarios[i].run();
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
        passed++;
    }
    CHECK(passed > 0);
    return 0;
}
