/*
 * The files of a job in summary mode. While it runs it has a folder NAME, with a file for each
 * node. At its end NAME.pack takes the place of that.
 */
#ifndef MPITRACE_JOB_SUMMARY_FILES_H
#define MPITRACE_JOB_SUMMARY_FILES_H

#include "pmpi/job/output.h"

/* As output_create(), once rank 0 has set the output's run and mode. */
trace_status summary_files_create(const struct team *team, struct journal_header *header,
                                  struct output *output);

/*
 * Collective, and the status is agreed. Member 0 gets the pack's path. After a failure the folder
 * stays as it was.
 */
trace_status summary_files_pack(const struct team *team, const struct output *output,
                                char pack[PATH_MAX]);

#endif
