/*
 * A rank's operations of every kind, seen from the calls that started them. This is the one place
 * that says which bytes are a call's: those of each operation that it started.
 */
#ifndef MPITRACE_MODEL_OPERATION_H
#define MPITRACE_MODEL_OPERATION_H

#include "trace/model/model.h"

enum operation_kind { OPERATION_MESSAGE, OPERATION_COLLECTIVE, OPERATION_ONE_SIDED, OPERATION_IO };

struct operation {
    uint32_t call;  /* that started it */
    uint32_t index; /* in the rank's message ends, collectives, one_sided or io */
    enum operation_kind kind;
};

typedef ARRAY(struct operation) operation_array;

/* A receive counts what arrived, and a collective what this rank sent. */
static inline uint64_t operation_bytes(const struct rank *rank, struct operation operation)
{
    switch (operation.kind) {
    case OPERATION_MESSAGE:
        return rank->messages.ends.items[operation.index].bytes;
    case OPERATION_COLLECTIVE:
        return rank->collectives.items[operation.index].sent;
    case OPERATION_ONE_SIDED:
        return rank->one_sided.items[operation.index].sent +
               rank->one_sided.items[operation.index].received;
    default:
        return rank->io.items[operation.index].bytes;
    }
}

typedef trace_status operation_visitor(void *context, const struct rank *rank,
                                       struct operation operation);

/* Visits those that a call in the window started, kind by kind. Inlined, and so is the visitor. */
static inline __attribute__((always_inline)) trace_status
rank_visit_operations(const struct rank *rank, operation_visitor *visit, void *context)
{
#define VISIT_ALL(array, call, kind, counts)                                                       \
    for (uint32_t i = 0; i < (array).count; i++)                                                   \
        if ((array).items[i].call != NONE && (counts))                                             \
    TRACE_TRY(visit(context, rank, (struct operation){(array).items[i].call, i, kind}))
    VISIT_ALL(rank->messages.ends, post, OPERATION_MESSAGE, true);
    VISIT_ALL(rank->collectives, post, OPERATION_COLLECTIVE,
              !collective_is_on_file(&rank->collectives.items[i]));
    VISIT_ALL(rank->one_sided, call, OPERATION_ONE_SIDED, true);
    VISIT_ALL(rank->io, call, OPERATION_IO, true);
#undef VISIT_ALL
    return TRACE_OK;
}

/* Replaces the array's content by the same operations, in the order of their calls. */
trace_status rank_list_operations(const struct rank *rank, operation_array *operations);

#endif
