/*
 * A journal that has reached its budget reuses its space, so not every intact block in it counts.
 * Each stream that has given something up has a manifest, which lists what does. The writer stores
 * new blocks in free space, then a new manifest, and only then frees what the old one listed. So
 * the intact manifest with the highest number describes the stream exactly, wherever the writer
 * died.
 *
 * A manifest is a block of varints: for each entry its journal_entry, a first number and a count.
 * A piece is a block that the writer has made out of others. It holds records, or a part of the
 * bytes of a stretch or of the totals. Pieces and manifests each have their own sequence numbers.
 */
#ifndef MPITRACE_JOURNAL_MANIFEST_H
#define MPITRACE_JOURNAL_MANIFEST_H

#include "trace/journal/journal.h"

/* A piece or a manifest has the thread of its stream, and that stream's kind plus one of these. */
enum { JOURNAL_PIECE_OF = 16, JOURNAL_MANIFEST_OF = 32 };

enum journal_entry {
    JOURNAL_ENTRY_BLOCKS,  /* blocks as the stream wrote them */
    JOURNAL_ENTRY_PIECES,  /* pieces with records */
    JOURNAL_ENTRY_STRETCH, /* the pieces of a totalled stretch; then its begin and length in ticks
                            */
    JOURNAL_ENTRY_TOTALS,  /* the pieces of the totals of all stretches; it comes first */
    JOURNAL_ENTRY_LOST,    /* that many blocks never reached the journal */
    JOURNAL_ENTRY_REST,    /* every block from this number on; it comes last */
};

static inline bool journal_is_manifest(uint32_t stream_kind)
{
    return stream_kind > JOURNAL_MANIFEST_OF &&
           stream_kind < JOURNAL_MANIFEST_OF + JOURNAL_PIECE_OF;
}

/*
 * For journal_scan(), once the streams and their blocks are sorted: replaces the blocks of each
 * stream with what its manifest lists, and removes the streams of pieces and manifests.
 */
trace_status journal_apply_manifests(struct journal *journal);

#endif
