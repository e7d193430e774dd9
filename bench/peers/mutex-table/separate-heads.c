/* Writes and takes under two keys. */
#include "table.h"

int main(int argc, char **argv)
{
    table_time_pairs(bench_size(argc, argv), 2, bench_workers());
    return EXIT_SUCCESS;
}
