/* Completes a rank's forks and spans from the parts that scan_teams.h found. */
#ifndef MPITRACE_READ_TEAMS_H
#define MPITRACE_READ_TEAMS_H

#include "trace/read/scan.h"

/* Once the rank's locations have been read. The spans then reach to the ends of the window. */
trace_status teams_form(struct scan *scan);

/* Once the run is known: cuts the spans to the rank's life, and mixes in what was totalled. */
trace_status teams_fit(const struct model *model, uint32_t number);

/* Whether the rank that was just read runs OpenMP in teams that its records do not tell. */
bool teams_are_unknown(const struct scan *scan);

/*
 * A thread that comes to a team only in its next totalled stretch would seem to be left out of that
 * team. So this adds such forks of the member's ranks to the model's gaps.
 */
trace_status teams_add_cut_forks(struct model *model);

#endif
