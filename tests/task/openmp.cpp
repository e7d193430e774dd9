/* Ramie inside an OpenMP program, and the reverse. openmp.test runs it. */
#include "support/scenario.h"

#include <ramie.hpp>

#include <omp.h>
#include <sched.h>

namespace
{

constexpr long count = 100000;
constexpr long expected = count * (count - 1) / 2;

long sum_with_ramie()
{
    auto add = [](size_t begin, size_t end, long total) {
        for (size_t i = begin; i < end; i++)
            total += static_cast<long>(i);
        return total;
    };
    return ramie::parallel_reduce(count, 0L, add, std::plus<>());
}

long sum_with_openmp()
{
    long total = 0;
#pragma omp parallel for num_threads(3) reduction(+ : total)
    for (long i = 0; i < count; i++)
        total += i;
    return total;
}

} // namespace

SCENARIO(openmp_threads_start_and_use_ramie)
{
    int finished = 0;
#pragma omp parallel num_threads(4) reduction(+ : finished)
    {
        cpu_set_t before, after;
        CHECK_OK(sched_getaffinity(0, sizeof before, &before));
        const int thread = omp_get_thread_num();
        for (int round = 0; round < 20; round++) {
            CHECK_EQ(ramie::spawn(sum_with_ramie).join(), expected);
            CHECK_EQ(sum_with_ramie(), expected);
            CHECK_EQ(omp_get_thread_num(), thread);
#pragma omp barrier
        }
        CHECK_OK(sched_getaffinity(0, sizeof after, &after));
        CHECK(CPU_EQUAL(&before, &after));
        finished++;
    }
    CHECK_EQ(finished, 4);
}

SCENARIO(fibers_run_openmp_regions_between_waits)
{
    ramie::scope scope;
    for (int i = 0; i < 8; i++) {
        scope.spawn([] {
            for (int round = 0; round < 3; round++) {
                CHECK_EQ(sum_with_openmp(), expected);
                CHECK_OK(ramie_sleep(10 * RAMIE_MICROSECOND));
            }
        });
    }
}

namespace
{

void *check_mask_of_a_team(void *allowed)
{
#pragma omp parallel num_threads(3)
    {
        cpu_set_t own;
        CHECK_OK(sched_getaffinity(0, sizeof own, &own));
        CHECK(CPU_EQUAL(&own, static_cast<cpu_set_t *>(allowed)));
    }
    return nullptr;
}

} // namespace

SCENARIO(team_gets_every_cpu_through_offload_or_without_pinning)
{
    cpu_set_t allowed;
    CHECK_OK(sched_getaffinity(0, sizeof allowed, &allowed));
    ramie::spawn([&] {
        CHECK_OK(ramie_offload(check_mask_of_a_team, &allowed, nullptr, RAMIE_FOREVER));
    }).join();

    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    ramie_config unpinned{};
    unpinned.no_pinning = true;
    CHECK_OK(ramie_start(&unpinned));
    scenario_join(scenario_spawn(check_mask_of_a_team, &allowed));
}
