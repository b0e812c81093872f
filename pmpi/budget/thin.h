/*
 * Shortens the two streams that have no totals. Their last block stays as it is. If a change fails,
 * a part of the work has been done. At the end, the ledger's `thinned` is set.
 */
#ifndef MPITRACE_BUDGET_THIN_H
#define MPITRACE_BUDGET_THIN_H

#include "pmpi/budget/catalog.h"

/* thin_definitions() reads the calls once, and the definitions so often. */
enum { THIN_READINGS = 6 };

/* Keeps about `bytes` of heartbeats, evenly spaced. Their readings accumulate, so sums stay. */
void thin_heartbeats(struct ledger *ledger, uint64_t bytes);

/*
 * Keeps those that are needed (needed.h). That takes reading the whole journal, so it pauses after
 * about `work` bytes, and the next call goes on.
 */
void thin_definitions(struct ledger *ledger, uint64_t work);

bool thin_is_paused(void);

/* After work that was abandoned. The next call begins anew. */
void thin_forget(void);

#endif
