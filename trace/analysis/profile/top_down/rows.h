/* What the ways of filling the top-down tables share. */
#ifndef MPITRACE_ANALYSIS_PROFILE_TOP_DOWN_ROWS_H
#define MPITRACE_ANALYSIS_PROFILE_TOP_DOWN_ROWS_H

#include "trace/analysis/tally.h"
#include "trace/model/scaling.h"

/* The `parent_key` of an outermost node. */
#define TREE_TOP UINT64_MAX

/* Adds all but `self`. */
static inline void inclusive_add(struct inclusive *sum, const struct inclusive *other)
{
    sum->calls += other->calls;
    sum->compute += other->compute;
    sum->mpi += other->mpi;
    sum->wait += other->wait;
    sum->possible += other->possible;
}

static inline void inclusive_add_call(struct inclusive *sum, const struct model *model,
                                      const struct rank *rank, const struct timeline *line,
                                      uint32_t index)
{
    const struct call *call = &rank->calls.items[index];
    sum->calls += call->folded ? call_count(rank, index) : !call->continued;
    sum->mpi += call->leave - call->enter;
    sum->wait += model->is_totalled ? call_scale_waiting(model, rank, line, call).all
                                    : call_waiting(rank, call);
}

/*
 * The part of the window in which a thread existed. It ends before it begins if there is none. Only
 * the thread that initialised MPI is known to outlast its last event.
 */
struct instance thread_span(const struct model *model, const struct rank *rank, uint32_t location);

tally_fold inclusive_rows_fold;

/* Adds one rank's row under its `key`, unless all its figures are zero. */
trace_status inclusive_rows_add(struct tally *tally, unsigned worker, uint32_t rank,
                                struct inclusive_row row);

/* Puts a gathered tree in depth-first order, the longest first, and sets `parent` and `depth`. */
trace_status inclusive_rows_order(inclusive_table *tree);

/* Adds a rank's rows of the call tree from the regions that it visits. The context is the tally. */
rank_job region_tree_add_rank;

#endif
