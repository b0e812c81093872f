/*
 * A rank's totalled stretches, as the merger sees them: what was open at the end of each, and which
 * of the records that were kept have lost their partner to one. causality/edges finds the latter.
 */
#ifndef MPITRACE_MERGE_RANKS_STRETCHES_H
#define MPITRACE_MERGE_RANKS_STRETCHES_H

#include "trace/base/paged_array.h"
#include "trace/journal/cursor.h"
#include "trace/journal/totals/state.h"

/* Something that only a stretch's counts show, and that may explain a hang. */
struct edge_finding {
    enum {
        FINDING_UNRECEIVED, /* messages from this rank that have no records, and were not received
                             */
        FINDING_AHEAD, /* collectives without records, from the first that some rank waits in on */
    } kind;
    uint32_t receiver, tag; /* the first is a world rank */
    uint64_t comm;          /* the journal's number; for messages, at first their edge_comm_key() */
    uint64_t count;
};

/* What pairing has found for a rank. All zeros in a run without stretches. */
struct rank_edges {
    /* A bit for each byte of calls, set at the last of each record that is left out. Not owned. */
    struct paged_array *marks;
    struct map open_requests;   /* the set of those that never ended */
    struct map unknown_senders; /* the set of those whose unreceived messages are not all known */
    ARRAY(struct edge_finding) findings;
    bool leaves_out_epochs;
    bool is_in_doubt;   /* its counts did not show whether some messages to it were received */
    bool has_forgotten; /* a stretch had no room for all its open requests */
};

void rank_edges_free(struct rank_edges *edges);

/* The stretch that a cursor has just passed. */
struct passed_stretch {
    struct totals_stretch sums;
    byte_array bytes; /* all its edge state, for edge_decode() */
    bool is_malformed;
    struct totals_state state;
};

/* Call stretch_free() whatever the status. A malformed one has nothing open, and a loss. */
trace_status stretch_read(const struct journal_cursor *cursor, struct passed_stretch **read);
void stretch_free(struct passed_stretch *stretch);

/* The marks of one stream, for the block that its cursor is in. Set `first`, and zero the rest. */
struct block_marks {
    uint64_t first;        /* the bit before that of the block's first byte */
    size_t block;          /* its index in the stream */
    size_t loaded;         /* that plus one, once `words` has its marks */
    ARRAY(uint64_t) words; /* from the page that holds `first` on; empty if none is set */
};

/* How many bits a stream needs. It may be NULL. */
uint64_t marks_needed(const struct journal_stream *stream);

/* The bit of the record that the cursor has just read. It is never 0. */
uint64_t marks_bit(struct block_marks *marks, const struct journal_cursor *cursor);

/* Call it unless `loaded` is the cursor's `next_block`. For any thread. */
trace_status marks_load(struct block_marks *marks, struct paged_array *all,
                        const struct journal_cursor *cursor);

/* Whether the record that the cursor has just read is marked. Its block's marks are loaded. */
bool marks_test(struct block_marks *marks, const struct journal_cursor *cursor);

void marks_set(struct paged_array *all, uint64_t bit);

#endif
