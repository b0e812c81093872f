/*
 * For one rank, the channels from which its unseen receives may have taken messages, each with its
 * surplus: the sends that no receive explains. After a gap the counts say nothing, so each end of a
 * channel is counted up to the first gap of its rank.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_BALANCES_H
#define MPITRACE_MERGE_CAUSALITY_BALANCES_H

#include "trace/base/order.h"
#include "trace/merge/causality/receiver.h"

/* A wildcard is JOURNAL_ANY. */
struct envelope {
    uint64_t comm;
    uint32_t sender, tag;
};

/* Positions are those of receiver.h. */
struct channel_balance {
    struct envelope envelope;
    int64_t surplus;
    uint64_t sends;
    uint64_t last_completed;                  /* its position, or zero */
    uint64_t uncertain_from, uncertain_until; /* the receives between these */
    uint64_t uncertain_since;                 /* when the last cause of that was posted */
    uint32_t threads[2];                      /* that send and receive: an index plus one, or 0 */
    bool is_shared;                           /* by threads, so that its order is not yet known */
    bool has_doubtful;                        /* receives with ENDPOINT_DOUBTFUL */
};

struct balances {
    struct causality_pass *pass;
    struct receiver *receiver;
    KEYED_ARRAY(struct channel_balance) channels;
};

static inline uint64_t envelope_key(struct envelope envelope)
{
    return channel_key(envelope.comm, envelope.sender, envelope.tag);
}

static inline struct channel_balance *balances_find(const struct balances *balances,
                                                    struct envelope envelope)
{
    uint64_t index = map_get(&balances->channels.indexes, envelope_key(envelope));
    return index == MAP_ABSENT ? NULL : &balances->channels.items[index];
}

static inline struct envelope envelope_of_send(const struct endpoint *send)
{
    return (struct envelope){send->comm, send->rank, send->tag};
}

/* For one that is complete, assigned or doubtful. */
static inline struct envelope envelope_of_receive(const struct endpoint *receive)
{
    return (struct envelope){receive->comm, receive->peer, receive->tag};
}

/* Until when both ends of a channel are recorded whole, or NO_GAP. */
static inline uint64_t balances_first_gap(const struct balances *balances,
                                          const struct channel_balance *channel)
{
    return earlier(pass_first_gap(balances->pass, balances->receiver->rank->number),
                   pass_first_gap(balances->pass, channel->envelope.sender));
}

/* Lets the receive take a message of its `peer` and `tag`. */
static inline void receive_assign(struct endpoint *receive, bool is_certain)
{
    receive->flags |= ENDPOINT_ASSIGNED | ENDPOINT_UNSIZED | (is_certain ? 0 : ENDPOINT_UNMATCHED);
}

/* Assigns those of the doubtful receives whose cancel came too late. */
trace_status late_cancels_assign(struct balances *balances);

#endif
