/*
 * Adds what a sweep gives up to its stream's totals, and to the stretch that stands in its place.
 * The totals of one stream are in memory at a time, and the file has the others. These belong to
 * the change that is under way, and fail as its functions do.
 */
#ifndef MPITRACE_BUDGET_STRETCHES_H
#define MPITRACE_BUDGET_STRETCHES_H

#include "pmpi/budget/catalog.h"
#include "trace/journal/totals/totals.h"

bool stretches_begin(struct ledger *ledger, bool is_at_start);

/* The block must stay until its end has been reached with the next two. */
void stretches_start_block(const struct loaded_block *block);

/* Gives up its records before that offset. They join the stretch before them, if there is one. */
bool stretches_fold(uint32_t offset);

/* Passes over records that are kept. No stretch may be open. */
bool stretches_pass(uint32_t offset);

/* Passes the stretch that comes next in the stream, or joins it to the one before it. */
bool stretches_meet(void);

/* Adds the open stretch to the change, if there is one. */
bool stretches_close(void);

/* Adds the totals if they have grown, in about `size` bytes at most. */
bool stretches_end(uint64_t size);

/* After a change that did not take effect. */
void stretches_forget(void);

/* Outside a change: visits the definitions that a stream's totals and stretches name. */
bool stretches_visit_names(struct ledger *ledger, totals_name_visitor *visit);

#endif
