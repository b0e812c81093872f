/*
 * Streams small items between the members of a team in bounded memory. A member posts as it goes,
 * and takes part in a round of delivery whenever its outbox is full, and then until all have
 * finished. So between post_start() and post_finish() it must use the team for nothing else.
 */
#ifndef MPITRACE_MERGE_POST_H
#define MPITRACE_MERGE_POST_H

#include "trace/base/map.h"
#include "trace/team/team.h"

/* Takes an item, one sender's in order. It must not post. */
typedef trace_status post_handler(void *context, const void *item);

struct post_bag {
    uint32_t member;
    byte_array items;
};

struct post {
    const struct team *team;
    size_t item_size;
    post_handler *handle;
    void *context;
    ARRAY(struct post_bag) bags;
    struct map bag_numbers;
    size_t held;
    bool over;           /* a round has failed, on all members */
    trace_status status; /* the first failure here */
};

struct post post_start(const struct team *team, size_t item_size, post_handler *handle,
                       void *context);

void post_send(struct post *post, uint32_t member, const void *item);

/* Collective. Delivers the rest and agrees on `status` and any failure to deliver. */
trace_status post_finish(struct post *post, trace_status status);

#endif
