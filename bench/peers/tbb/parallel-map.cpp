/* The same stages, through parallel_pipeline.
 *
 * libraries: tbb
 */
#include <oneapi/tbb/parallel_pipeline.h>

#include "../../kernels/stream.h"
#include "arena.hpp"

static void run_stream(stream *job)
{
    auto read = [job](tbb::flow_control &control) {
        item next{};
        if (!read_item(job, &next))
            control.stop();
        return next;
    };
    auto map = [job](item next) {
        map_item(job, &next);
        return next;
    };
    auto write = [job](item next) { write_item(job, &next); };
    tbb::parallel_pipeline(
        IN_FLIGHT, tbb::make_filter<void, item>(tbb::filter_mode::serial_in_order, read) &
                       tbb::make_filter<item, item>(tbb::filter_mode::parallel, map) &
                       tbb::make_filter<item, void>(tbb::filter_mode::serial_in_order, write));
}

int main(int argc, char **argv)
{
    int64_t size = bench_size(argc, argv);
    run_in_arena([size] { time_all_streams(size); });
}
