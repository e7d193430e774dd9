/* Which server holds which partition. */
#pragma once

#include "remote/store/store.h"

/* Names a partition's keys and channels, and gives it to the first node. */
void ramie_redis_place(store_space *store, unsigned index, const char *name);

/* The partition that has this channel, or NULL. */
store_partition *ramie_redis_partition_of_channel(store_space *store, const char *channel);

/* Under the mutex. Follows a MOVED or ASK that `node` replied, and returns whether it was one. */
bool ramie_redis_follow(store_node *node, const redisReply *reply);

/* Without the mutex. Asks a cluster who has the partitions that `node` was thought to have: over
 * `connection`, which leads to `node`, or else from the next of the other servers. */
int ramie_redis_read_slots(store_node *node, store_connection *connection);
void ramie_redis_consult_others(store_node *node);

/* Sleeps for longer the more attempts have failed in a row, and not at all after the first. */
void ramie_redis_back_off(unsigned failures);
