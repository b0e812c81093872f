/*
 * Shortens the two streams that have no totals. Their last block stays as it is. Both functions
 * return false as those of a change do, and then have done a part of their work.
 */
#ifndef MPITRACE_BUDGET_THIN_H
#define MPITRACE_BUDGET_THIN_H

#include "pmpi/budget/catalog.h"

/* Keeps about `bytes` of heartbeats, evenly spaced. Their readings accumulate, so no sum is lost.
 */
bool thin_heartbeats(struct ledger *ledger, uint64_t bytes);

/* Keeps those that are needed (needed.h). */
bool thin_definitions(struct ledger *ledger);

#endif
