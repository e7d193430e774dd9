/* Resumes a Boost.Context fiber that yields the natural numbers.
 *
 * flags: -lboost_context
 */
#include <boost/context/fiber.hpp>

#include "../../harness/harness.h"

using boost::context::fiber;

int main(int argc, char **argv)
{
    int64_t count = bench_size(argc, argv);
    int64_t value = 0;
    fiber naturals([&value, count](fiber &&caller) {
        for (int64_t i = 0; i < count; i++) {
            value = i;
            caller = std::move(caller).resume();
        }
        return std::move(caller);
    });
    int64_t sum = 0;
    int64_t start = bench_now();
    while ((naturals = std::move(naturals).resume()))
        sum += value;
    bench_report_time("time", start, count);
    BENCH_CHECK(sum == bench_sum_below(count));
}
