/*
 * The operations behind the program's request handles. A handle can stand for several: both MPIs
 * return one shared handle for all that are already complete, and with threads a handle is given
 * out again before the thread that completed it has told us. So each handle has a stack of them.
 */
#ifndef MPITRACE_MPI_REQUEST_H
#define MPITRACE_MPI_REQUEST_H

#include "pmpi/mpi/operation.h"

struct request {
    struct operation operation;
    struct request *older; /* under the same handle, or next in the free list */
    uint64_t serial;
    bool is_persistent, is_being_cancelled;
};

/* The last step of a call that returned a request. */
void request_add(struct mpi_call *call, MPI_Request handle);

/* The serial of the latest request. One that is added later cannot be what a call begun now means.
 */
uint64_t request_latest_serial(void);

struct request *request_find(MPI_Request handle, uint64_t latest_serial);

/* Writes the completion of what the handle stood for, and forgets it unless it is persistent. */
void request_complete(struct call *call, MPI_Request handle, uint64_t latest_serial,
                      const MPI_Status *status);

/* The same for a request that ended with an error, and moved no data. */
void request_fail(struct call *call, MPI_Request handle, uint64_t latest_serial);

/* MPI_Request_get_status: the request is complete, but its handle lives on. */
void request_observe(struct call *call, MPI_Request handle, const MPI_Status *status);

/* These run before the call of the same name. */
void request_start(struct mpi_call *call, int count, const MPI_Request *handles);
void request_cancel(const MPI_Request *handle);
void request_free(struct mpi_call *call, const MPI_Request *handle);

#endif
