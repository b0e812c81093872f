/*
 * Finds sends that were never received, between two ranks whose messages can no longer be paired.
 * The two sides' counts and sums of hashes still differ by just the messages that remain. So this
 * looks for the set that makes up that difference, among the requests that are open and the latest
 * sends. It needs no clock.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_EDGES_REMAINDER_H
#define MPITRACE_MERGE_CAUSALITY_EDGES_REMAINDER_H

#include "trace/merge/causality/edges/pairing.h"

struct message_sum {
    uint64_t count, sum;
};

/* Messages on one channel. */
struct remaining_message {
    uint64_t comm, count;
    uint32_t tag, flags;
};

typedef ARRAY(struct remaining_message) remaining_messages;

/* One side's last messages, after its last count that names no channel. */
struct latest_messages {
    remaining_messages ring;
    size_t oldest;
};

struct remainder_search {
    struct latest_messages sends, receives;
    remaining_messages open; /* sends */
};

/* For the next pair of ranks. */
void remainder_restart(struct remainder_search *search);

/* Takes each side's operations in their order. */
trace_status remainder_note(struct remainder_search *search, const struct endpoint *operation);

/* Takes a send that never ended, and whose partner is not known. */
trace_status remainder_note_open(struct remainder_search *search, const struct endpoint *send);

/* Fills `found`, and tells whether that is all. `difference` is NULL if some were never counted. */
trace_status remainder_find(const struct remainder_search *search,
                            const struct message_sum *difference, remaining_messages *found,
                            bool *is_whole);

void remainder_free(struct remainder_search *search);

#endif
