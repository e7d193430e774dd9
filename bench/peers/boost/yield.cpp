/* Fibers yield to one another.
 *
 * flags: -lboost_fiber -lboost_context
 */
#include "workers.hpp"

constexpr int fibers = 100;

int main(int argc, char **argv)
{
    int64_t each = bench_share(bench_size(argc, argv), fibers);
    run_on_workers([each] {
        int64_t start = bench_now();
        int64_t yields = run_fibers(fibers, [each] {
            int64_t done = 0;
            for (; done < each; done++)
                boost::this_fiber::yield();
            return done;
        });
        bench_report_time("time", start, yields);
        BENCH_CHECK(yields == fibers * each);
    });
}
