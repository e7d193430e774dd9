/* Writes and takes under one key. */
#include "table.h"

int main(int argc, char **argv)
{
    table_time_pairs(bench_size(argc, argv), 1, bench_workers());
    return EXIT_SUCCESS;
}
