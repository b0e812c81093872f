/* Chooses the run's output folder, and creates every rank's journal in it. */
#ifndef MPITRACE_JOB_OUTPUT_H
#define MPITRACE_JOB_OUTPUT_H

#include <limits.h>

#include "pmpi/job/nodes.h"
#include "pmpi/job/store.h"

/* A folder's path leaves this much of PATH_MAX. */
enum { OUTPUT_ROOM_FOR_NAMES = 64 };

/* What rank 0 decided. */
struct output {
    uint64_t run;
    uint32_t ranks;
    bool merge_later, is_summary;
    unsigned attempt;    /* above 1, the folder that was asked for held another trace */
    char path[PATH_MAX]; /* absolute, so that the program may chdir() */
    struct store_access access;
    struct node_place place; /* in summary mode: each rank's own */
};

/* Collective, and the status is agreed. Completes the header. */
trace_status output_create(const struct team *team, struct journal_header *header,
                           struct output *output);

/* For ranks that end without communicating: true on one of them, once all have called it. */
bool output_is_last_to_finish(const struct output *output, uint32_t rank);

/* The rest is shared with summary_files.c. */
struct tm output_local_time(void);

/* Writes PREFIX-PROGRAM-JOB.STEP, or the date in the place of the step outside Slurm. */
void output_name(char name[NAME_MAX], const char *prefix, const struct tm *date);

/* Makes a path absolute. */
trace_status output_resolve(const char *wanted, char base[PATH_MAX]);

/* Makes a folder and its parents. Returns an errno: EEXIST if it was there. */
int output_make_folders(const char *folder);

trace_status output_fail_on_rank(const struct journal_header *header, const struct output *output,
                                 int error);

#endif
