/*
 * Tells apart the intercommunicators that several threads made at once between the same groups.
 * Each side knows which of its own calls belong together, and only the two leaders know which call
 * of the other side is theirs. trace/journal/format.h describes the records.
 */
#ifndef MPITRACE_MERGE_RANKS_JOINS_H
#define MPITRACE_MERGE_RANKS_JOINS_H

#include "trace/merge/ranks/survey.h"

/*
 * Collective, with an agreed status. For each definition of an own rank whose key must change, puts
 * the right one into `keys`, under hash_combine(rank, the journal's key).
 */
trace_status joins_correct_keys(struct run_survey *survey, struct map *keys);

#endif
