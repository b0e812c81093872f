/*
 * The rank's journal, to which blocks are appended. The live file (live.h) is created and closed
 * with it. Call these in a section. Those that can fail return an errno, or 0.
 */
#ifndef MPITRACE_RECORD_JOURNAL_H
#define MPITRACE_RECORD_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>

#include "pmpi/record/rank_file.h"

/* Creates both files. EEXIST means that another run's are there. */
int journal_create(const struct rank_place *place, struct journal_header *header);
bool journal_is_open(void);

/* Removes the files again, while they hold nothing. */
void journal_discard(void);

/* Closes the files. Unless the journal is whole, the live file stays with what that lacks. */
void journal_close(bool is_whole);

/* In a forked child: lets go of the files, without touching them. */
void journal_forget(void);

/*
 * Checksums and stores the first `size` bytes of a block's records. Safe in a signal handler,
 * unless bounded_is_busy().
 */
bool journal_append(const struct journal_block *block, uint32_t size, bool ends_between_calls);

/* After the streams' last blocks, and before that of the definitions. */
void journal_complete(void);

/* Why appending has stopped for good: an errno or BUDGET_EXHAUSTED; or 0. */
int journal_stop_cause(void);

#endif
