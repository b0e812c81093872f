/* Finds the run in a trace: where it begins and ends on each rank, and which parts were recorded.
 */
#ifndef MPITRACE_READ_RUN_H
#define MPITRACE_READ_RUN_H

#include "trace/model/model.h"
#include "trace/team/team.h"

/* The calls that open and close MPI on one rank: of the world model, and of any sessions. */
struct milestones {
    uint64_t opened, closed;
    uint64_t first_opened, last_opened;    /* when such calls returned */
    uint64_t closing_enter, closing_leave; /* of the last that closes */
    bool closed_session, closing_unfinished;
};

/* For a call of GROUP_INIT or GROUP_FINALIZE. Calls may come in any order. */
void run_note_milestone(struct milestones *seen, const struct region *function, uint64_t enter,
                        uint64_t leave, bool unfinished);

/* Once a rank has been read. */
void run_apply_milestones(const struct model *model, uint32_t number,
                          const struct milestones *seen);

/* Once all have been read. `length` is the trace's, as the archive declares it. Collective. */
void run_find(const struct team *team, struct model *model, uint64_t length);

/* Then for each rank, after its sites have their final numbers. */
trace_status run_fit_rank(const struct model *model, uint32_t number);

/* And last. Collective, with an agreed status. */
trace_status run_find_gaps(const struct team *team, struct model *model);

/* Finds whether the window has totalled stretches, and whether it has them all. Collective. */
void run_find_totals(const struct team *team, struct model *model);

#endif
