/* Boost.Fiber's fastest set-up for the number of workers. */
#ifndef BENCH_BOOST_WORKERS_HPP
#define BENCH_BOOST_WORKERS_HPP

#include <boost/fiber/all.hpp>
#include <numeric>
#include <thread>
#include <vector>

#include "../../harness/harness.h"

/* Runs `workload` on the calling thread, while the other workers steal its fibers. A single worker
 * keeps the default scheduler, which takes no locks. Ends the process, since a work-stealing
 * scheduler cannot be destroyed safely while another still looks for victims. */
template <typename Workload> [[noreturn]] void run_on_workers(const Workload &workload)
{
    auto workers = static_cast<uint32_t>(bench_workers());
    auto join_pool = [workers] {
        boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(workers);
    };
    for (uint32_t i = 1; i < workers; i++) {
        std::thread([join_pool] {
            join_pool();
            boost::fibers::promise<void> never;
            never.get_future().wait();
        }).detach();
    }
    if (workers > 1)
        join_pool();
    workload();
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Runs `count` fibers at once, and returns the sum of their results. */
template <typename Body> int64_t run_fibers(size_t count, const Body &body)
{
    std::vector<int64_t> results(count);
    std::vector<boost::fibers::fiber> fibers;
    fibers.reserve(count);
    for (int64_t &result : results)
        fibers.emplace_back([&result, &body] { result = body(); });
    for (auto &fiber : fibers)
        fiber.join();
    return std::accumulate(results.begin(), results.end(), int64_t{0});
}

#endif
