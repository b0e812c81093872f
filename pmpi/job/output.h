/* Chooses the run's output folder, and creates every rank's journal in it. */
#ifndef MPITRACE_JOB_OUTPUT_H
#define MPITRACE_JOB_OUTPUT_H

#include <limits.h>

#include "trace/journal/format.h"
#include "trace/team/team.h"

/* What rank 0 decided. */
struct output {
    uint64_t run;
    uint32_t ranks;
    bool merge_later;
    unsigned attempt;    /* above 1, the folder that was asked for held another trace */
    char path[PATH_MAX]; /* absolute, so that the program may chdir() */
};

/* Collective, and the status is agreed. Completes the header. */
trace_status output_create(const struct team *team, struct journal_header *header,
                           struct output *output);

/* For ranks that end without communicating: true on one of them, once all have called it. */
bool output_is_last_to_finish(const struct output *output, uint32_t rank);

#endif
