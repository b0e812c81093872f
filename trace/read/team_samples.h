/* What teams mean for a rank's samples: whose path they belong under, and which are no work. */
#ifndef MPITRACE_READ_TEAM_SAMPLES_H
#define MPITRACE_READ_TEAM_SAMPLES_H

#include "trace/read/team_paths.h"

/* Once the rank has its spans: gives the samples in teams the numbers of their paths. */
trace_status team_samples_note_paths(struct team_paths *paths, const struct model *model,
                                     uint32_t rank);

/* Once those are contexts again, and the spans have their mixes. */
void team_samples_drop_inactive(const struct model *model, const struct rank *rank,
                                struct timeline *line);

#endif
