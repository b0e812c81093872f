/*
 * Aligns the clocks of a run's hosts, piece by piece. Each follows its host's time of day, as the
 * heartbeats recorded it. A message or collective that then seems to end before it began proves a
 * clock wrong, so the clocks are corrected until none does. All ranks of a domain move together,
 * which keeps the order among them, and so only what crosses domains needs to be looked at. The
 * same messages bound the error that remains.
 *
 * This is the folder's only header for use outside it.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_ALIGNMENT_H
#define MPITRACE_MERGE_ALIGNMENT_ALIGNMENT_H

#include "trace/merge/ranks/survey.h"

/*
 * Collective, with an agreed status, and the same result on any team. Changes the conversions of
 * the survey's ranks, renews its totals, and sets the uncertainties and `may_break_order`.
 */
trace_status alignment_run(struct run_survey *survey, struct clocks *clocks,
                           const char *scratch_folder);

#endif
