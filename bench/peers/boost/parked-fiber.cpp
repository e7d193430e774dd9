/* The memory of suspended fibers. Their stacks have no guards: Boost's guarded stacks
 * run out of memory mappings at about 32,000.
 *
 * flags: -lboost_fiber -lboost_context
 */
#include <atomic>
#include <unistd.h>

#include "workers.hpp"

/* The default stacks end at any offset in a page, so that the part in use spans two. */
struct page_aligned_stack {
    static constexpr size_t size = size_t{128} * 1024;

    static boost::context::stack_context allocate()
    {
        auto *bottom = static_cast<char *>(std::aligned_alloc(sysconf(_SC_PAGESIZE), size));
        BENCH_CHECK(bottom != nullptr);
        return {size, bottom + size};
    }

    static void deallocate(boost::context::stack_context &stack)
    {
        std::free(static_cast<char *>(stack.sp) - size);
    }
};

int main(int argc, char **argv)
try {
    int64_t count = bench_size(argc, argv);
    std::atomic<int64_t> parked{0};
    auto park = [&] {
        parked++;
        boost::fibers::context::active()->suspend();
        parked--;
    };
    run_on_workers([&] {
        int64_t before = bench_memory();
        for (int64_t i = 0; i < count; i++) {
            auto at_once = boost::fibers::launch::dispatch;
            boost::fibers::fiber(at_once, std::allocator_arg, page_aligned_stack(), park).detach();
        }
        bench_report_memory(before, count);
        BENCH_CHECK(parked == count);
    });
} catch (const std::exception &error) {
    bench_fail(__FILE__, __LINE__, error.what());
}
