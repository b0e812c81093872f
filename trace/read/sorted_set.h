/* A set of items of one size, which every member of a team ends up with in the same order. */
#ifndef MPITRACE_READ_SORTED_SET_H
#define MPITRACE_READ_SORTED_SET_H

#include "trace/team/team.h"

/* Append the items to `bytes`, in any order and as often as they come. */
struct sorted_set {
    byte_array bytes;
    size_t item_size;
    int (*compare)(const void *, const void *);
};

/* `status` is that of filling it. Collective, with an agreed status. */
trace_status sorted_set_share(struct sorted_set *set, const struct team *team, trace_status status);

/* The place of an item that is in the shared set. */
uint32_t sorted_set_find(const struct sorted_set *set, const void *item);

#endif
