/* Says in the trace's notes what a rank has lost of its journal. */
#include <inttypes.h>

#include "trace/merge/ranks/rank.h"

static trace_status note_cut(struct recorded_rank *rank, const char *suffix)
{
    return local_add_note(&rank->defs,
                          "rank %u lost what followed the cut in its %u%s file, which is cut short",
                          rank->number, rank->number, suffix);
}

static trace_status note_lost_blocks(struct recorded_rank *rank)
{
    const struct journal *journal = &rank->journal;
    uint64_t blocks = rank_lost_blocks(rank), damaged = journal->damaged_bytes - journal->cut_bytes;
    bool is_live_cut = false;
    for (size_t i = 0; i < journal->streams.count; i++) {
        const struct journal_stream *stream = &journal->streams.items[i];
        for (size_t block = 0; block < stream->blocks.count; block++) {
            const struct journal_extent *extent = &stream->blocks.items[block];
            blocks -= extent->cut && block + 1 < stream->blocks.count; /* its start is kept */
            is_live_cut |= extent->cut && extent->live;
        }
    }
    if (blocks)
        TRACE_TRY(local_add_note(&rank->defs, "rank %u lost %" PRIu64 " %sblock%s of its journal",
                                 rank->number, blocks, damaged ? "damaged " : "",
                                 blocks == 1 ? "" : "s"));
    else if (damaged)
        TRACE_TRY(local_add_note(
            &rank->defs, "rank %u lost the end of its journal: %" PRIu64 " bytes are damaged",
            rank->number, damaged));
    if (journal->cut_bytes)
        TRACE_TRY(note_cut(rank, JOURNAL_SUFFIX));
    if (is_live_cut)
        return note_cut(rank, JOURNAL_LIVE_SUFFIX);
    if (rank->end == RANK_KILLED && !journal->has_live_file)
        return local_add_note(&rank->defs,
                              "the journal of rank %u has no end; if the rank was killed, its last "
                              "records were in its %u" JOURNAL_LIVE_SUFFIX
                              " file, which is missing",
                              rank->number, rank->number);
    if (rank->end == RANK_KILLED && journal->has_copied_calls)
        return local_add_note(&rank->defs,
                              "rank %u may lack the calls of its last second, since they were "
                              "copied to its live file and not mapped",
                              rank->number);
    if (!journal->damaged_bytes && rank_lost_any_tail(rank))
        return local_add_note(&rank->defs,
                              "rank %u lost the end of its journal, or its %u" JOURNAL_LIVE_SUFFIX
                              " file is missing or damaged",
                              rank->number, rank->number);
    return TRACE_OK;
}

/* These name no rank, so that the run has each once. */
static trace_status note_edges(struct recorded_rank *rank)
{
    if (rank->edges.is_in_doubt)
        TRACE_TRY(local_add_note(&rank->defs,
                                 "between some ranks, the totals do not show which of the last "
                                 "messages were received; those are counted, but not matched"));
    if (rank->edges.has_forgotten)
        TRACE_TRY(local_add_note(
            &rank->defs,
            "more requests were open at once than the totals have room for, so some that never "
            "completed may not be listed, and the bytes of some receives count for the call that "
            "completed them; a larger MPITRACE_MAX_SIZE keeps more"));
    return rank->edges.leaves_out_epochs
               ? local_add_note(
                     &rank->defs,
                     "the waiting in MPI_Win_start, MPI_Win_complete and MPI_Win_wait is "
                     "unknown, since some of those calls were totalled")
               : TRACE_OK;
}

trace_status rank_note_losses(struct recorded_rank *rank)
{
    const struct journal *journal = &rank->journal;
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
    TRACE_TRY(note_lost_blocks(rank));
    TRACE_TRY(note_edges(rank));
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
