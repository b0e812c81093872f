/*
 * Brings an archive from the system's cache to the disk, before the journals that it was made from
 * are removed. Each file is synced by itself: syncfs() would also wait for all that the program has
 * written, and reports no errors before Linux 5.8.
 */
#ifndef MPITRACE_FOLDER_SYNCING_H
#define MPITRACE_FOLDER_SYNCING_H

#include "trace/merge/ranks/survey.h"

/*
 * For an archive that the team has just written into `folder`. Each member syncs the files that it
 * wrote, since they are in its host's cache. Collective, with an agreed status.
 */
trace_status sync_new_archive(const struct run_survey *survey, const char *folder);

/*
 * For one that an earlier merge has written, perhaps without a sync. It fails if a file is missing
 * or cut short, as after a crash of the system since then. Not collective.
 */
trace_status sync_earlier_archive(const struct run_survey *survey, const char *folder);

/* Syncs a folder's entries. One that may be written but not read cannot be, and passes. */
trace_status sync_folder(const char *folder);

#endif
