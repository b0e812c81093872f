/*
 * MPI-IO: files, and the transfers to and from them. Functions named in the past tense or with
 * _done run after the call has succeeded, the others before it.
 */
#ifndef MPITRACE_MPI_IO_H
#define MPITRACE_MPI_IO_H

#include <otf2/OTF2_Definitions.h>
#include <otf2/OTF2_Events.h>

#include "pmpi/mpi/file_view.h"
#include "pmpi/mpi/operation.h"

struct io_file {
    uint32_t number;
    uint32_t ranks;         /* that opened it; zero if it is not recorded */
    int access;             /* the MPI_MODE_ bits */
    struct operation split; /* a split collective that has begun */
    struct file_view view;
};

extern __attribute__((visibility("hidden"))) struct handle_table file_handles;

struct io_file io_open(MPI_Comm handle, const char *path, int access);
void io_opened(struct mpi_call *call, struct io_file *file, MPI_File handle);
struct io_file *io_close(const MPI_File *handle);
void io_closed(struct mpi_call *call, struct io_file *file);
void io_deleted(struct mpi_call *call, const char *path);
void io_seek_done(struct mpi_call *call, MPI_File handle, MPI_Offset offset, int whence,
                  enum file_pointer pointer);
void io_view_set(struct mpi_call *call, MPI_File handle, MPI_Offset displacement,
                 MPI_Datatype etype, MPI_Datatype filetype, const char *representation);
void io_setting_changed(struct mpi_call *call, MPI_File handle);

/* The values are OTF2's flags. */
enum io_coordination {
    IO_INDEPENDENT = OTF2_IO_OPERATION_FLAG_NONE,
    IO_COLLECTIVE = OTF2_IO_OPERATION_FLAG_COLLECTIVE,
    IO_SPLIT = OTF2_IO_OPERATION_FLAG_COLLECTIVE | OTF2_IO_OPERATION_FLAG_NON_BLOCKING,
};

void io_transfer(struct mpi_call *call, MPI_File handle, struct file_start start, MPI_Count count,
                 MPI_Datatype type, OTF2_IoOperationMode mode, enum io_coordination how);
void io_transfer_failed(MPI_File handle);
void io_split_begun(struct mpi_call *call, MPI_File handle);
void io_end_split(struct mpi_call *call, MPI_File handle);

void io_sync(struct mpi_call *call, MPI_File handle);

#endif
