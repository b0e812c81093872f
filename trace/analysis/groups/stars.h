/*
 * A star is a hub with clients, which exchange messages with no other rank. Its hub serves if it
 * does no work of its own. One that computes along and also gathers does not. Where the messages
 * single out no hub, as with collectives or one-sided calls alone, only an idle rank can be one.
 * Of a pair it is the one that computes clearly less.
 */
#ifndef MPITRACE_ANALYSIS_GROUPS_STARS_H
#define MPITRACE_ANALYSIS_GROUPS_STARS_H

#include "trace/analysis/groups/habits.h"

/* Gives each rank its hub, itself if it is one, or NONE. Needs the matrix. */
trace_status stars_find(const struct results *results, uint32_t *hubs);

/* Takes the stars out of `hubs` whose hubs do not serve. Sums up each hub's `fetches`. */
trace_status stars_keep_serving(const struct model *model, const struct results *results,
                                struct habits *habits, uint32_t *hubs);

#endif
