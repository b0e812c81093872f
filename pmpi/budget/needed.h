/*
 * Finds which definitions are still needed. Those of a communicator, window or file are not, once
 * the program has freed it and nothing in the journal names it. Nor is one that a later one
 * replaces.
 */
#ifndef MPITRACE_BUDGET_NEEDED_H
#define MPITRACE_BUDGET_NEEDED_H

#include "pmpi/budget/records.h"

/* Reads the whole journal, through `reader`. Returns false if it cannot tell. */
bool needed_find(struct block_reader *reader);

/* `index` counts the stream's records from 0, or is UINT64_MAX to ask about handles only. */
bool needed_has(const struct block_reader *reader, struct block_record record, uint64_t index);

void needed_free(void);

#endif
