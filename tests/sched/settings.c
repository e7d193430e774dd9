#include <ramie.h>

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

static void stop(void)
{
    cr_assert_eq(ramie_stop(RAMIE_FOREVER), 0);
}

static void clear_environment(void)
{
    unsetenv("RAMIE_WORKERS");
}

TestSuite(settings, .init = clear_environment, .fini = stop);

static ramie_config in_force(void)
{
    ramie_config settings;
    cr_assert_eq(ramie_settings(&settings), 0);
    return settings;
}

static cpu_set_t own_cpus(void)
{
    cpu_set_t cpus;
    cr_assert_eq(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return cpus;
}

static void *note_cpus(void *cpus)
{
    *(cpu_set_t *)cpus = own_cpus();
    return NULL;
}

static cpu_set_t cpus_of_a_fiber(void)
{
    cpu_set_t cpus;
    ramie_fiber *fiber;
    cr_assert_eq(ramie_spawn(&fiber, note_cpus, &cpus), 0);
    cr_assert_eq(ramie_join(fiber, NULL, RAMIE_FOREVER), 0);
    return cpus;
}

Test(settings, have_their_documented_defaults)
{
    cpu_set_t cpus = own_cpus();
    ramie_config settings = in_force();
    cr_assert(settings.workers >= 1 && (int)settings.workers <= CPU_COUNT(&cpus));
    cr_assert_eq(settings.stack_size, 256 << 10);
    cr_assert_eq(settings.max_spares, 256);
    cr_assert_str_eq(ramie_version(), RAMIE_VERSION);
}

Test(settings, out_of_range_are_refused)
{
    const ramie_config bad[] = {{.workers = RAMIE_MAX_WORKERS + 1},
                                {.max_spares = RAMIE_MAX_SPARES + 1},
                                {.stack_size = RAMIE_MAX_STACK_SIZE + 1},
                                {.cpus = ""},
                                {.cpus = "0,x"},
                                {.cpus = "100000"}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        cr_assert_eq(ramie_start(&bad[i]), -EINVAL, "setting %zu", i);
}

Test(settings, take_the_count_from_the_environment_unless_given_one)
{
    setenv("RAMIE_WORKERS", " 5\r\n", 1);
    cr_assert_eq(in_force().workers, 5);
    stop();
    cr_assert_eq(ramie_start(&(ramie_config){.workers = 3}), 0);
    cr_assert_eq(in_force().workers, 3);
}

Test(settings, name_a_bad_count_in_the_environment, .init = cr_redirect_stderr)
{
    setenv("RAMIE_WORKERS", "2x", 1);
    cr_assert_eq(ramie_start(NULL), -EINVAL);
    cr_assert_stderr_eq_str("ramie: RAMIE_WORKERS is \"2x\", not a whole number from 1 to 1024\n");
}

Test(settings, keep_workers_inside_a_list_of_cpus)
{
    int cpu = sched_getcpu();
    char list[16];
    snprintf(list, sizeof list, "%d", cpu);
    cr_assert_eq(ramie_start(&(ramie_config){.cpus = list, .no_pinning = true}), 0);
    cr_assert_eq(in_force().workers, 1);
    cr_assert_str_eq(in_force().cpus, list);
    cpu_set_t cpus = cpus_of_a_fiber();
    cr_assert(CPU_COUNT(&cpus) == 1 && CPU_ISSET(cpu, &cpus));
}

Test(settings, pin_one_worker_to_each_cpu_and_leave_the_caller_alone)
{
    cpu_set_t before = own_cpus();
    ramie_config config = {.workers = (unsigned)CPU_COUNT(&before), .no_spares = true};
    cr_assert_eq(ramie_start(&config), 0);
    cpu_set_t pinned = cpus_of_a_fiber(), after = own_cpus();
    cr_assert_eq(CPU_COUNT(&pinned), 1);
    cr_assert(CPU_EQUAL(&before, &after));
    stop();
    config.no_pinning = true;
    cr_assert_eq(ramie_start(&config), 0);
    cpu_set_t unpinned = cpus_of_a_fiber();
    cr_assert(CPU_EQUAL(&before, &unpinned));
}
