/*
 * The rank's two files: the journal that blocks are appended to, and the live file behind the
 * streams' slots. Call these in a section. Those that can fail return an errno, or 0.
 */
#ifndef MPITRACE_RECORD_JOURNAL_H
#define MPITRACE_RECORD_JOURNAL_H

#include <stdbool.h>
#include <stddef.h>

#include "trace/journal/format.h"

/* A cause of stopping that is no errno. */
enum { JOURNAL_AT_MAX_SIZE = -1 };

/* Creates both files in DIRECTORY/journal. EEXIST means that another run's are there. */
int journal_create(const char *directory, struct journal_header *header);
bool journal_is_open(void);

/* Removes the files again, while they hold nothing. */
void journal_discard(void);

/* Closes the files. The live file stays if `keep_live`: it then holds what the journal lacks. */
void journal_close(bool keep_live);

/*
 * Moves a slot into the live file, at the same address, with disk space for its first `size` bytes.
 * Sets `offset` to its place there.
 */
int journal_map_slot(struct journal_slot *slot, size_t size, uint64_t *offset);

/* Gives a mapped slot disk space from byte `from` to byte `to`, so that no store raises SIGBUS. */
int journal_extend_slot(uint64_t offset, size_t from, size_t to);

/* Checksums and appends the first `size` bytes of a block's records. Safe in a signal handler. */
bool journal_append(const struct journal_block *block, uint32_t size);

/* Why appending has stopped for good, or 0. */
int journal_stop_cause(void);

#endif
