/* MPI-IO. Names in the past tense run after the call has succeeded, the others before it. */
#ifndef MPITRACE_MPI_IO_H
#define MPITRACE_MPI_IO_H

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/operation.h"

struct file {
    uint32_t number;
    bool is_recorded;
    int access;             /* the MPI_MODE_ bits */
    struct operation split; /* a split collective that has begun */
    MPI_File handle;
};

struct file io_open(MPI_Comm handle, const char *path, int access);
void io_opened(struct mpi_call *call, struct file *file, MPI_File handle);
struct file *io_close(const MPI_File *handle);
void io_closed(struct mpi_call *call, struct file *file);
void io_deleted(struct mpi_call *call, const char *path);
void io_sought(struct mpi_call *call, MPI_File handle, MPI_Offset offset, int whence,
               bool is_shared);

/* Whether it reads or writes, and whether it is collective or split, is in the function's name. */
void io_transfer(struct mpi_call *call, MPI_File handle, MPI_Count count, MPI_Datatype type);
void io_split_begun(struct mpi_call *call, MPI_File handle);
void io_end_split(struct mpi_call *call, MPI_File handle);

void io_sync(struct mpi_call *call, MPI_File handle);

#endif
