/*
 * Goes through a stream of calls or samples from its start, a few blocks at a time. It keeps the
 * units (records.h) that are wanted as detail, and gives up the others to stretches.h. When the
 * grid has lost points, it goes through what it kept once more.
 */
#ifndef MPITRACE_BUDGET_SWEEP_H
#define MPITRACE_BUDGET_SWEEP_H

#include "pmpi/budget/shares.h"

/* The bytes between a stream's position and its latest blocks. */
uint64_t sweep_pending(const struct ledger *ledger, const struct stream_shares *own);

void sweep_restart(struct ledger *ledger);

/*
 * Goes on by about `bytes`, in one change. Something must be pending. After a failure, the sweep
 * has to be restarted.
 */
bool sweep_on(struct ledger *ledger, const struct stream_shares *own, uint64_t bytes);

#endif
