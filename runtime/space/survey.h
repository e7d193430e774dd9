/* Counting and listing. These walk what they report, so that writes and takes keep no counters. */
#pragma once

#include "space/engine.h"

/* In a section: the figures of a lane of tuples, without its head and its waiters. */
ramie_head_stats ramie_lane_stats(ramie_lane *lane);

/* As the operations `gather` and `stats`. The first is called in a section. */
int64_t ramie_survey_gather(ramie_engine *engine, const ramie_query *query, bool leased_too,
                            ramie_tuple ***tuples);
int ramie_survey_stats(ramie_space *space, ramie_stats_visitor *visit, void *context);
