/* How late a ticker of 1 ms is while every worker sits in a system call.
 *
 * size: 300
 * pairs: 3
 * metric: p50 µs
 * metric: p99 µs
 * target: at most 5,000
 * metric: worst µs
 */
#include <unistd.h>

#include "ticker.h"

static void *hog(void *unused)
{
    while (!atomic_load(&ticker_done))
        usleep(100000);
    return unused;
}

int main(int argc, char **argv)
{
    return ticker_main(argc, argv, hog);
}
