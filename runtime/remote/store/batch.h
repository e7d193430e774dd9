/* A partition's calls as one run of the script. Only the pump that has the partition in its round
 * calls these, and all but ramie_redis_send_batch() under the mutex. */
#pragma once

#include "remote/store/call.h"

/* Takes calls from the queue, unless the batch before is to be sent again. */
void ramie_redis_form_batch(store_partition *partition);

/* Queues the command on the node's connection. */
void ramie_redis_send_batch(store_partition *partition, store_node *node, bool is_asking);

/* Whether a reply is the script's own, and whether it has changes that replicas must confirm. */
bool ramie_redis_is_outcome(const redisReply *reply);
bool ramie_redis_must_replicate(const redisReply *reply);

/* Ends the calls that the script's reply answers. */
void ramie_redis_finish_batch(store_partition *partition, const redisReply *reply,
                              bool is_replicated);

/* The batch did not run this time. Unless it is in doubt, its calls are queued again. */
void ramie_redis_postpone_batch(store_partition *partition);

/* Ends every call of the partition with `error`, or as unknown where that is the truth. */
void ramie_redis_fail_calls(store_partition *partition, int error);
