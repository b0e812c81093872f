/*
 * Groups of processes. The journal defines one as strided runs of world ranks, and names it by
 * their hash.
 */
#ifndef MPITRACE_MPI_GROUP_H
#define MPITRACE_MPI_GROUP_H

#include "pmpi/mpi/handles.h"

struct group {
    uint64_t key;
    uint32_t size;
    bool is_foreign; /* a member is outside this world */
};

/* Defines the first members of a group, `most` at most. Uses local calls only. */
struct group group_define(MPI_Group handle, uint32_t most);

struct group group_define_range(uint32_t first_world_rank, uint32_t size);

#endif
