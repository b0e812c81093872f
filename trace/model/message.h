/*
 * A message with both its ends, put together from what the model holds of its sender and of its
 * receiver. An end's partner is known after ANALYSE_WAITS.
 */
#ifndef MPITRACE_MODEL_MESSAGE_H
#define MPITRACE_MODEL_MESSAGE_H

#include "trace/model/model.h"

/* Of an end that is missing, the location and site are NONE. */
struct message {
    uint32_t from, to, comm, tag;
    uint64_t bytes;
    uint32_t send_location, send_site, receive_location, receive_site;
    uint64_t sent;                /* the start of the call that posted it */
    uint64_t receiving, received; /* the start and the end of the call that completed it */
    /* Of the calls that completed its ends, if this is the message that they waited for. */
    uint64_t receiver_waiting, sender_waiting;
};

/* What a message's receiver knows of it, for a member that owns only its sender. */
struct receipt {
    uint32_t location, site; /* of the call that completed it, or NONE */
    uint64_t posted;         /* UINT64_MAX if outside the window */
    uint64_t receiving, received;
    uint64_t waiting, wait_until; /* of that call, whichever message it waited for */
    uint32_t wait_cause;
};

/* What its sender knows. */
struct dispatch {
    uint32_t location, site; /* of the call that posted it, or NONE */
    uint64_t sent;
    uint64_t waiting, wait_until; /* of the call that completed it, for whichever late receiver */
};

/* A copy of what an end's partner knows. */
union far_end {
    struct receipt receipt;
    struct dispatch dispatch;
};

/*
 * Describes the message of one of a rank's ends, with the other end if this member owns that.
 * Returns whether `end` is a send which was posted in the window: take those to see each message
 * once.
 */
bool model_message(const struct model *model, uint32_t rank, uint32_t end, struct message *message);

/* `end` is a send for the first, and a receive for the second. */
struct dispatch message_dispatch(const struct model *model, uint32_t rank, uint32_t end);
struct receipt message_receipt(const struct model *model, uint32_t rank, uint32_t end);

/* Completes what model_message() gave for the sender's end `send`. */
void message_add_receipt(const struct model *model, uint32_t send, const struct receipt *receipt,
                         struct message *message);

#endif
