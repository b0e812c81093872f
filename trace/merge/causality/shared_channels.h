/*
 * Finds the channels to one rank on which threads post at once, and gives their sends and receives
 * the order that channel_order.h finds. It moves the records within their calls, so that any reader
 * finds that order.
 */
#ifndef MPITRACE_MERGE_CAUSALITY_SHARED_CHANNELS_H
#define MPITRACE_MERGE_CAUSALITY_SHARED_CHANNELS_H

#include "trace/merge/causality/channel_order.h"
#include "trace/merge/causality/receiver.h"

struct shared_channel {
    struct endpoint_reader *readers[SIDES]; /* of `ordered`, while some are left to take */
};

/* A zeroed one has no channels. It must not move. */
struct shared_channels {
    KEYED_ARRAY(struct shared_channel) channels;
    struct endpoint_store store;
    struct endpoint_group ordered; /* with a list for each side of each channel */
};

/* Call shared_channels_free() whatever the status. */
trace_status shared_channels_order(struct shared_channels *shared, struct receiver *receiver);
void shared_channels_free(struct shared_channels *shared);

/* If the endpoint's channel is shared, replaces it by the next one in that side's new order. */
trace_status shared_channels_reorder(struct shared_channels *shared, unsigned side,
                                     struct endpoint *end);

#endif
