/* Words for a fiber and its wait. Everything is read by peeking. */
#pragma once

#include "inspect/census.h"

/* Such as `fiber "parser" 0x7f2a5c009000`, from malloc(); NULL when memory runs out. */
char *ramie_describe_fiber(const ramie_fiber *fiber);

/* Fills in `awaited`, `since` and `blocker`. */
void ramie_describe_wait(ramie_sighting *sighting, const struct ramie_wait *wait);
