/* Calls to curl_easy_perform() at once, each of which waits 100 ms, under libramie-auto.
 *
 * size: 1,000
 * largest: 4,000
 * libraries: ramie-auto libcurl
 * metric: time ms
 * metric: cpu µs/call
 * metric: memory KiB/call
 */
#include "crowd.h"
#include "fetching.h"

int main(int argc, char **argv)
{
    return bench_fetches(bench_size(argc, argv), bench_fibers);
}
