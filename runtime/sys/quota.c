/* The formats are those of cgroups(7), proc_pid_mountinfo(5) and the kernel's cgroup manuals. */
#include "sys/quota.h"

#include "sys/base.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
}

/* Reads up to two numbers; those that are absent, "max" included, become 0. */
static void read_numbers(const char *folder, const char *name, long long *first, long long *second)
{
    char text[64] = "", *rest;
    FILE *file = open_in(folder, name);
    if (file) {
        if (!fgets(text, sizeof text, file))
            text[0] = '\0';
        fclose(file);
    }
    *first = strtoll(text, &rest, 10);
    if (second)
        *second = strtoll(rest, NULL, 10);
}

static size_t cpus_of(const char *folder, bool unified)
{
    long long quota, period;
    if (unified) {
        read_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
    }
    if (quota <= 0 || period <= 0 || quota / period >= UINT_MAX)
        return SIZE_MAX;
    return (size_t)((quota - 1) / period + 1);
}

static size_t memory_of(const char *folder, bool unified)
{
    long long bytes;
    read_numbers(folder, unified ? "memory.max" : "memory.limit_in_bytes", &bytes, NULL);
    return bytes > 0 ? (size_t)bytes : SIZE_MAX;
}

typedef struct controller {
    const char *name;
    size_t (*quota_of)(const char *folder, bool unified); /* SIZE_MAX if there is none */
} controller;

static bool lists(char *names, const controller *wanted)
{
    for (char *name; (name = strsep(&names, ","));)
        if (!strcmp(name, wanted->name))
            return true;
    return false;
}

/* The process's group in the unified hierarchy or in that of the controller; free it. */
static char *own_group(const char *root, const controller *wanted, bool unified)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return NULL;
    char *line = NULL, *group = NULL;
    size_t size = 0;
    while (!group && getline(&line, &size, file) > 0) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (rest && (unified ? !*controllers : lists(controllers, wanted)))
            group = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    fclose(file);
    return group;
}

/* `mounted` is the group that appears at `point`; in a container it is not the topmost. */
static size_t quota_under(const char *root, const controller *wanted, const char *mounted,
                          const char *point, bool unified)
{
    char *group = own_group(root, wanted, unified);
    size_t hidden = strcmp(mounted, "/") ? strlen(mounted) : 0;
    size_t top = strlen(root) + strlen(point);
    size_t tightest = SIZE_MAX;
    char folder[PATH_MAX];
    if (group && !strncmp(group, mounted, hidden) && (!group[hidden] || group[hidden] == '/') &&
        snprintf(folder, sizeof folder, "%s%s%s", root, point, group + hidden) < PATH_MAX) {
        for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
            *end = '\0';
            size_t quota = wanted->quota_of(folder, unified);
            tightest = quota < tightest ? quota : tightest;
        }
    }
    free(group);
    return tightest;
}

static size_t quota_of_mount(const char *root, const controller *wanted, char *line)
{
    char *tail = strstr(line, " - "), *field[5], *kind[3];
    if (!tail)
        return SIZE_MAX;
    *tail = '\0';
    tail += 3;
    for (size_t i = 0; i < RAMIE_COUNT_OF(field); i++)
        field[i] = strsep(&line, " ");
    for (size_t i = 0; i < RAMIE_COUNT_OF(kind); i++)
        kind[i] = strsep(&tail, " \n");
    if (!field[4] || !kind[2])
        return SIZE_MAX;
    bool unified = !strcmp(kind[0], "cgroup2");
    if (!unified && (strcmp(kind[0], "cgroup") != 0 || !lists(kind[2], wanted)))
        return SIZE_MAX;
    return quota_under(root, wanted, field[3], field[4], unified);
}

static size_t tightest_quota(const char *root, const controller *wanted)
{
    size_t tightest = SIZE_MAX;
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    if (!mounts)
        return tightest;
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, mounts) > 0) {
        size_t quota = quota_of_mount(root, wanted, line);
        tightest = quota < tightest ? quota : tightest;
    }
    free(line);
    fclose(mounts);
    return tightest;
}

unsigned ramie_cpu_quota(const char *root)
{
    size_t cpus = tightest_quota(root, &(controller){"cpu", cpus_of});
    return cpus < UINT_MAX ? (unsigned)cpus : UINT_MAX;
}

size_t ramie_memory_quota(const char *root)
{
    return tightest_quota(root, &(controller){"memory", memory_of});
}
