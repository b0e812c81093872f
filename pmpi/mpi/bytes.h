/* How many bytes a datatype, an array of counts or a status stands for. */
#ifndef MPITRACE_MPI_BYTES_H
#define MPITRACE_MPI_BYTES_H

#include <stdatomic.h>

#include "pmpi/mpi/handles.h"
#include "pmpi/record/call.h"

/* Grows whenever a datatype is freed, since its handle may come back with another size. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t bytes_epoch;

uint64_t bytes_query_type_size(MPI_Datatype type);

/* With a count of zero the datatype is not looked at: it may be null. */
static inline uint64_t bytes_of(const struct call *call, MPI_Count count, MPI_Datatype type)
{
    if (count <= 0)
        return 0;
    uint64_t key = HANDLE_KEY(type),
             epoch = atomic_load_explicit(&bytes_epoch, memory_order_relaxed);
    struct thread_type_size *known =
        &call->thread->type_sizes[key * 0x9e3779b97f4a7c15 >> (64 - THREAD_TYPE_BITS)];
    if (unlikely(known->handle != key || known->epoch != epoch))
        *known = (struct thread_type_size){key, epoch, bytes_query_type_size(type)};
    return count * known->size;
}

static inline uint64_t bytes_in_status(const MPI_Status *status)
{
#if defined(OPEN_MPI) && !defined(MPI_ABI_VERSION)
    return status->_ucount;
#elif defined(MPICH_VERSION) && !defined(MPI_ABI_VERSION)
    /* The layout is part of the MPICH ABI. */
    return (uint32_t)status->count_lo | (uint64_t)((uint32_t)status->count_hi_and_cancelled >> 1)
                                            << 32;
#else
    MPI_Count bytes = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &bytes);
    return bytes < 0 ? 0 : bytes;
#endif
}

/* The blocks that a collective sends or receives: one for each peer. */
struct blocks {
    MPI_Count count;    /* of every block, without `counts` */
    const void *counts; /* an array of int or MPI_Count */
    size_t count_size;  /* of its elements; 0 without that array */
    MPI_Datatype type;  /* of every block, without `types` */
    const MPI_Datatype *types;
    bool has_type_array;
    bool is_in_place; /* the buffer is MPI_IN_PLACE, and the rest means nothing */
};

/* None of these reads an array or queries a datatype, which may be unused on this rank. */
#define EQUAL(buffer, n, t)                                                                        \
    (&(struct blocks){.count = (n), .type = (t), .is_in_place = (buffer) == MPI_IN_PLACE})
#define VARYING(buffer, ns, t)                                                                     \
    (&(struct blocks){.counts = (ns),                                                              \
                      .count_size = sizeof *(ns),                                                  \
                      .type = (t),                                                                 \
                      .is_in_place = (buffer) == MPI_IN_PLACE})
#define TYPED(buffer, ns, ts)                                                                      \
    (&(struct blocks){.counts = (ns),                                                              \
                      .count_size = sizeof *(ns),                                                  \
                      .types = (ts),                                                               \
                      .has_type_array = true,                                                      \
                      .is_in_place = (buffer) == MPI_IN_PLACE})

uint64_t bytes_in_block(const struct call *call, const struct blocks *blocks, uint32_t index);

/* The sum of the first `count` blocks. */
static inline uint64_t bytes_in_blocks(const struct call *call, const struct blocks *blocks,
                                       uint32_t count)
{
    if (!blocks->count_size)
        return count * bytes_of(call, blocks->count, blocks->type);
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++)
        sum += bytes_in_block(call, blocks, i);
    return sum;
}

#endif
