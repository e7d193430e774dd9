/* A task for each node counts the nodes of uneven trees.
 *
 * libraries: tbb
 */
#include <array>
#include <numeric>
#include <vector>

#include "../../kernels/tree.h"
#include "arena.hpp"

template <typename Sums> static int64_t count_below(uint64_t node, Sums sums)
{
    tbb::task_group children;
    for (size_t i = 0; i < sums.size(); i++) {
        children.run([&sums, node, i] {
            uint64_t child = tree_child(node, static_cast<int64_t>(i));
            sums[i] = 1;
            if (tree_branches(child))
                sums[i] += count_below(child, std::array<int64_t, TREE_FAN_OUT>{});
        });
    }
    children.wait();
    return std::accumulate(sums.begin(), sums.end(), int64_t{0});
}

int main(int argc, char **argv)
{
    int64_t roots = bench_size(argc, argv);
    run_in_arena([roots] {
        int64_t start = bench_now();
        tree_report(start, roots, count_below(0, std::vector<int64_t>(roots)));
    });
}
