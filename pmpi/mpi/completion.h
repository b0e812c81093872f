/*
 * The Wait and Test calls. They overwrite the handles that they complete, so those are saved first.
 * Where the program ignores the statuses, the tracer passes its own.
 */
#ifndef MPITRACE_MPI_COMPLETION_H
#define MPITRACE_MPI_COMPLETION_H

#include "pmpi/mpi/request.h"

enum { COMPLETION_ON_STACK = 32 };

struct completion {
    struct call *call;
    int count;
    bool keeps_handles; /* the call frees no request, like MPI_Request_get_status */
    uint64_t latest_serial;
    const MPI_Request *handles;
    MPI_Request *saved;
    MPI_Status *statuses;
    void *allocated;
    MPI_Request few_handles[COMPLETION_ON_STACK];
    MPI_Status few_statuses[COMPLETION_ON_STACK];
};

/* Returns the statuses to pass on. `status_count` is 1 or `count`. */
MPI_Status *completion_begin(struct completion *completion, struct mpi_call *call, int count,
                             const MPI_Request *handles, int status_count, MPI_Status *statuses);

/* One of these ends it. `flag` is NULL for a Wait. */
void completion_end_all(struct completion *completion, int result, const int *flag);
void completion_end_any(struct completion *completion, int result, const int *flag,
                        const int *index);
void completion_end_some(struct completion *completion, int result, const int *count,
                         const int *indices);

#endif
