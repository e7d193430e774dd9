/* The fixed reply with a new connection for each request, 100 at a time.
 *
 * size: 100
 * workers: 1
 * driver: wrk-short
 * peers: reply
 * pairs: 3
 * metric: cpu us/request
 * metric: p50 us
 * metric: p90 us
 * metric: p99 us
 * metric: p99.9 us
 */
#include "reply.h"

int main(int argc, char **argv)
{
    return serve_replies(argc, argv, answer_at_once);
}
