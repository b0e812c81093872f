/*
 * One-sided communication: windows, accesses and their synchronisation. Names in the past tense run
 * after the call has succeeded, the others before it.
 */
#ifndef MPITRACE_MPI_RMA_H
#define MPITRACE_MPI_RMA_H

#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/operation.h"

struct window {
    uint32_t number, comm, size; /* a size of zero: nothing on it is recorded */
    bool is_allocated;
    uint64_t access_group, exposure_group;
    MPI_Win handle;
};

extern __attribute__((visibility("hidden"))) struct handle_table window_handles;

struct window rma_create(struct mpi_call *call, MPI_Comm handle, bool allocates);
void rma_created(struct window *window, MPI_Win handle);
struct window *rma_free(struct mpi_call *call, const MPI_Win *handle);
void rma_freed(struct window *window);
void rma_named(MPI_Win handle, const char *name);

/* `kind` is JOURNAL_RMA_PUT or JOURNAL_RMA_GET. */
void rma_transfer(struct mpi_call *call, enum journal_kind kind, MPI_Win handle, int target,
                  MPI_Count count, MPI_Datatype type);
void rma_atomic(struct mpi_call *call, OTF2_RmaAtomicType type, MPI_Win handle, int target,
                uint64_t sent, uint64_t received);

void rma_fence(struct mpi_call *call, MPI_Win handle);
void rma_lock(struct mpi_call *call, MPI_Win handle, int target, int lock_type);
void rma_lock_all(struct mpi_call *call, MPI_Win handle);
void rma_flushed(struct mpi_call *call, MPI_Win handle, int target, bool remotely);
void rma_flushed_all(struct mpi_call *call, MPI_Win handle, bool remotely);
void rma_unlocked(struct mpi_call *call, MPI_Win handle, int target);
void rma_unlocked_all(struct mpi_call *call, MPI_Win handle);
void rma_synced(struct mpi_call *call, MPI_Win handle);

/* Start and Complete are an access epoch; Post and Wait an exposure epoch. */
void rma_epoch_opened(struct mpi_call *call, MPI_Win handle, MPI_Group members, bool is_access);
void rma_epoch_closed(struct mpi_call *call, MPI_Win handle, bool is_access);

#endif
