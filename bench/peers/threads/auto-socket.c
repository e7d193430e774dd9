/* A thread for each end of each socket. */
#include "../../workloads/blocking.h"
#include "crowd.h"

int main(int argc, char **argv)
{
    return bench_conversations(bench_size(argc, argv), bench_threads);
}
