#include "sys/quota.h"

#include <criterion/criterion.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[] = "/tmp/ramie-cgroup-XXXXXX";

static void make_root(void)
{
    cr_assert(mkdtemp(root));
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

TestSuite(quota, .init = make_root, .fini = remove_root);

static void put(const char *name, const char *text)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && !fclose(file));
}

Test(quota, is_absent_without_control_groups)
{
    cr_assert_eq(ramie_cpu_quota(root), UINT_MAX);
    put("proc/self/mountinfo", "nonsense\n1 2 - \n\n");
    cr_assert_eq(ramie_cpu_quota(root), UINT_MAX);
}

Test(quota, is_the_tightest_of_a_group_and_its_parents)
{
    put("proc/self/mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
    put("proc/self/cgroup", "0::/pods/one/app\n");
    put("sys/fs/cgroup/pods/one/app/cpu.max", "max 100000\n");
    cr_assert_eq(ramie_cpu_quota(root), UINT_MAX);
    put("sys/fs/cgroup/pods/one/cpu.max", "800000 100000\n");
    put("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
    put("sys/fs/cgroup/pods/two/cpu.max", "100000 100000\n");
    cr_assert_eq(ramie_cpu_quota(root), 3);
    put("sys/fs/cgroup/cpu.max", "1000 100000\n");
    cr_assert_eq(ramie_cpu_quota(root), 1);
}

Test(quota, is_read_from_version_1_in_a_container)
{
    put("proc/self/mountinfo",
        "30 22 0:26 /box/7 /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "31 22 0:27 /box/7 /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n");
    put("proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/box/7/job\n0::/\n");
    put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    cr_assert_eq(ramie_cpu_quota(root), 4);
}
