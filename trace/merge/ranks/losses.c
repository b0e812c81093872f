/* Says in the trace's notes what a rank has lost of its journal. */
#include <inttypes.h>

#include "trace/merge/ranks/rank.h"

trace_status rank_note_losses(struct recorded_rank *rank)
{
    const struct journal *journal = &rank->journal;
    uint64_t blocks = rank_lost_blocks(rank);
    if (rank->foreign)
        return local_add_note(&rank->defs,
                              "the journal of rank %u belongs to another run, and was left out",
                              rank->number);
    if (journal->state == JOURNAL_UNREADABLE)
        return local_add_note(&rank->defs,
                              "the journal of rank %u has a damaged header, and was left out",
                              rank->number);
    if (journal->has_damaged_header)
        TRACE_TRY(local_add_note(&rank->defs,
                                 "the journal of rank %u has a damaged header, and is taken "
                                 "to be this run's",
                                 rank->number));
    if (blocks)
        TRACE_TRY(local_add_note(&rank->defs,
                                 "rank %u lost %" PRIu64 " damaged block%s of its journal",
                                 rank->number, blocks, blocks == 1 ? "" : "s"));
    else if (journal->damaged_bytes)
        TRACE_TRY(local_add_note(
            &rank->defs, "rank %u lost the end of its journal: %" PRIu64 " bytes are damaged",
            rank->number, journal->damaged_bytes));
    else if (rank_lost_any_tail(rank))
        TRACE_TRY(
            local_add_note(&rank->defs,
                           "rank %u lost the end of its journal, or its %u" JOURNAL_LIVE_SUFFIX
                           " file is missing or damaged",
                           rank->number, rank->number));
    if (rank->defs.has_borrowed)
        TRACE_TRY(local_add_note(
            &rank->defs, "rank %u lost definitions, some of which were taken from other ranks",
            rank->number));
    if (rank_is_malformed(rank))
        TRACE_TRY(local_add_note(&rank->defs,
                                 "rank %u lost records that are damaged or lack a definition",
                                 rank->number));
    return TRACE_OK;
}
