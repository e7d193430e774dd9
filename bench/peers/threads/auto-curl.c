/* A thread for each call.
 *
 * libraries: libcurl
 */
#include "../../workloads/fetching.h"
#include "crowd.h"

int main(int argc, char **argv)
{
    return bench_fetches(bench_size(argc, argv), bench_threads);
}
