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

static unsigned quota_of(const char *folder, bool unified)
{
    long long quota, period;
    if (unified) {
        read_numbers(folder, "cpu.max", &quota, &period);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
        read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
    }
    if (quota <= 0 || period <= 0 || quota / period >= UINT_MAX)
        return UINT_MAX;
    return (unsigned)((quota - 1) / period + 1);
}

static bool lists_cpu(char *names)
{
    for (char *name; (name = strsep(&names, ","));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* The process's group in the unified hierarchy or in that of the cpu controller; free it. */
static char *own_group(const char *root, bool unified)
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
        if (rest && (unified ? !*controllers : lists_cpu(controllers)))
            group = strndup(rest, strcspn(rest, "\n"));
    }
    free(line);
    fclose(file);
    return group;
}

/* `mounted` is the group that appears at `point`; in a container it is not the topmost. */
static unsigned quota_under(const char *root, const char *mounted, const char *point, bool unified)
{
    char *group = own_group(root, unified);
    size_t hidden = strcmp(mounted, "/") ? strlen(mounted) : 0;
    size_t top = strlen(root) + strlen(point);
    unsigned tightest = UINT_MAX;
    char folder[PATH_MAX];
    if (group && !strncmp(group, mounted, hidden) && (!group[hidden] || group[hidden] == '/') &&
        snprintf(folder, sizeof folder, "%s%s%s", root, point, group + hidden) < PATH_MAX) {
        for (char *end = folder + strlen(folder); end; end = strrchr(folder + top, '/')) {
            *end = '\0';
            unsigned quota = quota_of(folder, unified);
            tightest = quota < tightest ? quota : tightest;
        }
    }
    free(group);
    return tightest;
}

static unsigned quota_of_mount(const char *root, char *line)
{
    char *tail = strstr(line, " - "), *field[5], *kind[3];
    if (!tail)
        return UINT_MAX;
    *tail = '\0';
    tail += 3;
    for (size_t i = 0; i < RAMIE_COUNT_OF(field); i++)
        field[i] = strsep(&line, " ");
    for (size_t i = 0; i < RAMIE_COUNT_OF(kind); i++)
        kind[i] = strsep(&tail, " \n");
    if (!field[4] || !kind[2])
        return UINT_MAX;
    bool unified = !strcmp(kind[0], "cgroup2");
    if (!unified && (strcmp(kind[0], "cgroup") != 0 || !lists_cpu(kind[2])))
        return UINT_MAX;
    return quota_under(root, field[3], field[4], unified);
}

unsigned ramie_cpu_quota(const char *root)
{
    unsigned tightest = UINT_MAX;
    FILE *mounts = open_in(root, "proc/self/mountinfo");
    if (!mounts)
        return tightest;
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, mounts) > 0) {
        unsigned quota = quota_of_mount(root, line);
        tightest = quota < tightest ? quota : tightest;
    }
    free(line);
    fclose(mounts);
    return tightest;
}
