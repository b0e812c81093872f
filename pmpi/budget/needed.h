/*
 * Finds which definitions are still needed. Those of a communicator, window or file are not, once
 * the program has freed it and nothing in the journal names it. Nor is a group that none of those
 * uses, or a definition that a later one replaces.
 */
#ifndef MPITRACE_BUDGET_NEEDED_H
#define MPITRACE_BUDGET_NEEDED_H

#include "pmpi/budget/records.h"

/* Each of these two returns false if it cannot tell. */
bool needed_begin(void);

/*
 * Goes on through the whole journal, which may change between two calls. It takes the bytes that it
 * reads off `*work`, and has finished if some are left.
 */
bool needed_find(struct block_reader *reader, uint64_t *work);

/* After that: the block of definitions from which on all must stay. */
const struct stored *needed_end(void);

/* `index` counts the stream's records from 0, or is UINT64_MAX to ask about handles only. */
bool needed_has(const struct block_reader *reader, struct block_record record, uint64_t index);

/* Ask about every GROUP record, in order: only the first definition of a group is needed. */
bool needed_has_group(const struct block_reader *reader, struct block_record record);

void needed_free(void);

#endif
