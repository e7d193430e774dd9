/* The memory of fibers that wait on a future. Their stacks have no guards: Boost's guarded stacks
 * run out of memory mappings at about 32,000.
 *
 * flags: -lboost_fiber -lboost_context
 */
#include <atomic>

#include "workers.hpp"

/* Otherwise jemalloc starts each stack at a random offset, and the used part spans two pages. */
const char *malloc_conf = "cache_oblivious:false";

int main(int argc, char **argv)
try {
    int64_t count = bench_size(argc, argv);
    std::atomic<int64_t> parked{0};
    boost::fibers::promise<void> never;
    boost::fibers::future<void> release = never.get_future();
    run_on_workers([&] {
        int64_t before = bench_memory();
        for (int64_t i = 0; i < count; i++) {
            boost::fibers::fiber(boost::fibers::launch::dispatch, [&] {
                parked++;
                release.wait();
                parked--;
            }).detach();
        }
        bench_report_memory(before, count);
        BENCH_CHECK(parked == count);
    });
} catch (const std::exception &error) {
    bench_fail(__FILE__, __LINE__, error.what());
}
