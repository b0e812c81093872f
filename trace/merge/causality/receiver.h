/* One own rank's receives, and the sends to it, as the steps that match them read them. */
#ifndef MPITRACE_MERGE_CAUSALITY_RECEIVER_H
#define MPITRACE_MERGE_CAUSALITY_RECEIVER_H

#include "trace/merge/causality/pass.h"

struct receiver {
    struct causality_pass *pass;
    struct recorded_rank *rank;
    struct rank_graph *graph;
    struct endpoint_group sends, receives;
    unsigned receives_group; /* a rank_group */
    struct map cancelled_sends;
};

/* Call receiver_close() whatever the status. */
trace_status receiver_open(struct receiver *receiver, struct causality_pass *pass, uint32_t rank);
void receiver_close(struct receiver *receiver);

/* Takes from a reader of `sends` the next one that was not cancelled. */
bool receiver_read_send(const struct receiver *receiver, struct endpoint_reader *reader,
                        struct endpoint *send);

typedef trace_status send_visitor(void *context, const struct endpoint *send);

/* Visits the sends of one rank, or with JOURNAL_ANY those of each rank in turn. */
trace_status receiver_visit_sends(const struct receiver *receiver, uint32_t sender,
                                  send_visitor *visit, void *context);

/*
 * A position orders a receive against the held ones, which are all that have been abandoned or left
 * open. The others between two of those share a position.
 */
static inline uint64_t position_of_held(uint64_t index)
{
    return 2 * index + 1;
}

static inline uint64_t held_index_at(uint64_t position)
{
    return position / 2;
}

typedef trace_status receive_visitor(void *context, struct endpoint *receive, uint64_t position);

/* Visits the receives as they were posted. Only the second keeps what `visit` changes. */
trace_status receiver_visit_receives(struct receiver *receiver, receive_visitor *visit,
                                     void *context);
trace_status receiver_change_receives(struct receiver *receiver, receive_visitor *visit,
                                      void *context);

trace_status unseen_receives_assign(struct receiver *receiver);

#endif
