/*
 * A running rank that is past its budget overwrites its blocks within moments, and a merge takes
 * longer than that. So the blocks that a scan has found are copied, for all ranks into one
 * temporary file that lasts as long as the process.
 */
#ifndef MPITRACE_JOURNAL_SNAPSHOT_H
#define MPITRACE_JOURNAL_SNAPSHOT_H

#include "trace/journal/journal.h"

/* Whether an open journal may be such a rank's. Another host's lock may not show. */
bool journal_may_be_overwritten(const struct journal *journal);

/* `*is_whole` is false if some block was overwritten first. */
trace_status journal_copy_blocks(struct journal *journal, bool *is_whole);

/* For an extent that `is_copied`. */
trace_status journal_read_copy(const struct journal_extent *extent, uint8_t *buffer);

#endif
