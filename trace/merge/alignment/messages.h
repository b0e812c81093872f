/*
 * The logs of messages. A rank has a log of the sends to it and one of its receives for each bucket
 * of senders. A chunk's head is its sender's place in the bucket. A record is a varint of its time
 * since the last, with two bits that say whether a new tag and a new communicator follow.
 */
#ifndef MPITRACE_MERGE_ALIGNMENT_MESSAGES_H
#define MPITRACE_MERGE_ALIGNMENT_MESSAGES_H

#include <string.h>

#include "trace/merge/alignment/pass.h"

enum { MESSAGE_NEW_TAG = 1, MESSAGE_NEW_COMM = 2, MESSAGE_TIME_SHIFT = 2 };

/*
 * Part of a communicator's key is enough. A clash matters only between two communicators that the
 * same ranks use with the same tag at the same time.
 */
static inline uint64_t message_channel(const struct local_comm *comm, uint32_t tag)
{
    return comm->key << 32 | tag;
}

void messages_start_chunk(struct alignment_pass *pass, struct log_writer *writer, uint64_t id,
                          enum log_kind kind, uint32_t sender, uint32_t receiver);

/* The ends of a channel must come in the order in which they match. */
static inline __attribute__((always_inline)) void messages_log(struct alignment_pass *pass,
                                                               enum log_kind kind, uint32_t sender,
                                                               uint32_t receiver, uint64_t channel,
                                                               uint64_t time)
{
    uint64_t id = 1 + (kind == LOG_SENDS ? 2 * (uint64_t)receiver : 2 * (uint64_t)sender + 1);
    struct log_writer *writer = logs_writer(&pass->logs, id);
    if (!log_is_ready(writer, id))
        messages_start_chunk(pass, writer, id, kind, sender, receiver);
    uint32_t comm = channel >> 32;
    int32_t tag_step = (uint32_t)channel - (uint32_t)writer->last;
    bool is_new_comm = comm != writer->last >> 32;
    uint8_t *at = varint_put(writer->at, zigzag_encode(time - writer->time) << MESSAGE_TIME_SHIFT |
                                             (tag_step ? MESSAGE_NEW_TAG : 0) |
                                             (is_new_comm ? MESSAGE_NEW_COMM : 0));
    if (tag_step)
        at = varint_put(at, zigzag_encode(tag_step));
    if (is_new_comm)
        at = mempcpy(at, &comm, sizeof comm);
    writer->at = at;
    writer->time = time;
    writer->last = channel;
}

#endif
