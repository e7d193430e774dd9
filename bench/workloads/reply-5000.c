/* The fixed reply on 5,000 connections.
 *
 * size: 5,000
 * workers: 1
 * driver: wrk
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
