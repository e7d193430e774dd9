/* A tree of tasks sums the numbers of its leaves.
 *
 * libraries: tbb
 */
#include <array>
#include <cmath>
#include <numeric>

#include "arena.hpp"

constexpr int fan_out = 10;

static int64_t skynet(int64_t first, int64_t leaves)
{
    if (leaves == 1)
        return first;
    int64_t each = leaves / fan_out;
    std::array<int64_t, fan_out> sums{};
    tbb::task_group children;
    for (int64_t &sum : sums) {
        children.run([&sum, first, each] { sum = skynet(first, each); });
        first += each;
    }
    children.wait();
    return std::accumulate(sums.begin(), sums.end(), int64_t{0});
}

int main(int argc, char **argv)
{
    int64_t leaves = std::llround(std::pow(fan_out, bench_size(argc, argv)));
    run_in_arena([leaves] {
        int64_t start = bench_now();
        BENCH_CHECK(skynet(0, leaves) == bench_sum_below(leaves));
        bench_report_time("time", start, leaves);
    });
}
