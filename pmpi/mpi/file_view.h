/*
 * A file's view and pointers, from which the byte offset of a transfer follows. Nothing here takes
 * a lock that other ranks want, or makes a call that the MPI would refuse.
 */
#ifndef MPITRACE_MPI_FILE_VIEW_H
#define MPITRACE_MPI_FILE_VIEW_H

#include "pmpi/mpi/handles.h"

enum { OFFSET_UNKNOWN = -1 };

enum file_pointer { POINTER_INDIVIDUAL, POINTER_SHARED, POINTER_NONE };

/* Where a transfer starts: at a pointer or, with POINTER_NONE, at `position`. */
struct file_start {
    enum file_pointer pointer;
    MPI_Offset position;
};

/* Positions count elementary types. */
struct file_view {
    MPI_File handle;
    MPI_Offset displacement, etype_size;
    MPI_Offset last_position;           /* whose offset can be found; negative if none can */
    MPI_Offset positions[POINTER_NONE]; /* of the pointers, or OFFSET_UNKNOWN */
    MPI_Offset filetype_etypes;
    uint64_t search_credit; /* what queries for offsets may still cost, in elementary types */
    bool is_contiguous, is_sequential;
    bool has_one_rank; /* so that nobody else moves the shared pointer */
};

/* These run after the call has succeeded. `access` has the MPI_MODE_ bits. */
struct file_view file_view_open(MPI_File handle, int access, uint32_t ranks);
void file_view_set(struct file_view *view, MPI_Offset displacement, MPI_Datatype etype,
                   MPI_Datatype filetype, const char *representation);

/* The same. Returns the pointer's new offset in bytes if that is wanted, or OFFSET_UNKNOWN. */
MPI_Offset file_view_seek(struct file_view *view, enum file_pointer pointer, MPI_Offset distance,
                          int whence, bool wants_offset);

/* Before a transfer. Moves its pointer, and returns the offset from before, likewise. */
MPI_Offset file_view_transfer(struct file_view *view, struct file_start start, uint64_t bytes,
                              bool wants_offset);

/* After a transfer has failed. */
void file_view_forget_positions(struct file_view *view);

#endif
