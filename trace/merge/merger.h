/*
 * The merger turns a run's journals into an OTF2 archive, the same on any team. It holds the state
 * of each step, and hands every step the parts that it needs. Its folders each include only those
 * before them:
 *
 *   definitions  a rank's own, the run's unified ones, call sites and their source lines
 *   ranks        the survey of the journals, their clocks, and the walker over their calls
 *   alignment    corrects the clocks of several hosts, from heartbeats and messages
 *   causality    matches messages and collectives, to restore their order where it is broken
 *   openmp       joins the threads' parts in parallel regions into teams, and orders their locks
 *   output       writes the events and the definitions
 *
 * Where the archive goes, and what becomes of the journals, is for trace/folder to decide.
 */
#ifndef MPITRACE_MERGE_MERGER_H
#define MPITRACE_MERGE_MERGER_H

#include "trace/merge/definitions/source_lines.h"
#include "trace/merge/driver.h"
#include "trace/merge/ranks/survey.h"

struct merger {
    struct run_survey survey;
    struct unified_defs unified;
    struct clocks clocks;
    struct map corrected_keys; /* see joins.h */
    struct source_lines lines; /* on member 0 */
    struct pool notes;         /* about losses; on member 0, once the archive is written */
    char given_up[TRACE_ERROR_SIZE / 2]; /* a sentence for the job to print, or empty */
};

/* Surveys DIRECTORY/journal. Collective, with an agreed status. Close it even after a failure. */
trace_status merger_open(struct merger *merger, const char *directory, enum journal_source source,
                         const struct merge_driver *driver);

/* Collective, with an agreed status. The folder is empty, and all members share it. */
trace_status merger_write_archive(struct merger *merger, const char *folder);

void merger_close(struct merger *merger);

#endif
