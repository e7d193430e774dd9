/* Four producers and four consumers share one channel.
 *
 * flags: -lboost_fiber -lboost_context
 */
#include "workers.hpp"

constexpr int sides = 4;
constexpr size_t capacity = 1024;

int main(int argc, char **argv)
try {
    int64_t each = bench_share(bench_size(argc, argv), sides);
    boost::fibers::buffered_channel<int64_t> items(capacity);
    auto produce = [each, &items] {
        for (int64_t i = 0; i < each; i++)
            items.push(i);
    };
    auto consume = [each, &items] {
        int64_t sum = 0;
        for (int64_t i = 0; i < each; i++)
            sum += items.value_pop();
        return sum;
    };
    run_on_workers([&] {
        int64_t start = bench_now();
        for (int i = 0; i < sides; i++)
            boost::fibers::fiber(produce).detach();
        BENCH_CHECK(run_fibers(sides, consume) == sides * bench_sum_below(each));
        bench_report_time("time", start, sides * each);
    });
} catch (const std::exception &error) {
    bench_fail(__FILE__, __LINE__, error.what());
}
